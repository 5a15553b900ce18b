"""Runs a benchmark's cells, in an order that lets them share their features."""

import shutil
from collections import Counter
from collections.abc import Sequence

from fedcarbon.common.progress import Progress
from fedcarbon.experiments.benchmark.cells import Cell
from fedcarbon.experiments.benchmark.trial import CellResult, attempt
from fedcarbon.experiments.runner import Runner
from fedcarbon.simulation.workers import Worker
from fedcarbon.storage.folder import WORK
from fedcarbon.storage.output import Draft

CELLS = "cells"


def run_cells(
    cells: Sequence[Cell], draft: Draft, workers: Sequence[Worker], progress: Progress
) -> dict[str, CellResult]:
    """Returns every cell's result by key. Those of an interrupted or finished benchmark in this folder are reused."""
    jobs = {cell.key: cell for cell in sorted(cells, key=_family)}
    runner = Runner(CellResult, draft.folder, progress, len(jobs), "cells", workers, CELLS)
    if (draft.target / CELLS).exists():
        shutil.copytree(draft.target / CELLS, draft.folder / CELLS, dirs_exist_ok=True)
    left = Counter(map(_family, jobs.values()))
    prepared = {family: draft.folder / WORK / f"prepared-{number}" for number, family in enumerate(left)}
    for folder in (draft.folder / WORK).glob("prepared-*"):  # of an interrupted benchmark, and so perhaps of other code
        shutil.rmtree(folder)

    def release_features(cell: Cell) -> None:
        left[_family(cell)] -= 1
        if not left[_family(cell)]:
            shutil.rmtree(prepared[_family(cell)], ignore_errors=True)

    results = runner.run(lambda cell, *rest: attempt(cell, prepared[_family(cell)], *rest), jobs, release_features)
    for stray in set((draft.folder / CELLS).iterdir()) - set(map(runner.path, jobs)):
        stray.unlink()
    draft.info["cells"] = {"all": len(jobs), "reused": runner.reused}
    return results


def _family(cell: Cell) -> tuple[object, ...]:
    """A key that is equal for cells that can share their features."""
    return cell.task.fingerprint, cell.settings.seed, cell.settings.holdout
