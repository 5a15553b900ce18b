"""Runs the cells that are not on disk yet, side by side."""

import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from fedcarbon import state
from fedcarbon.common.progress import Progress
from fedcarbon.experiments.benchmark.cells import Cell
from fedcarbon.experiments.benchmark.trial import Trial, attempt
from fedcarbon.experiments.parallel import parallel_map
from fedcarbon.simulation.workers import Worker
from fedcarbon.storage.folder import WORK, checkpoint_in

CELLS = "cells"


def complete(
    cells: Sequence[Cell], folder: Path, earlier: Path, workers: Sequence[Worker], progress: Progress
) -> tuple[dict[str, Trial], int]:
    """Every cell's trial by key, and how many were found done: in `folder`, or in the finished benchmark `earlier`."""
    distinct = {cell.key: cell for cell in cells}
    paths = {key: folder / CELLS / f"{key}.safetensors" for key in distinct}
    (folder / CELLS).mkdir(exist_ok=True)
    for path in paths.values():
        if (finished := earlier / CELLS / path.name).exists():
            shutil.copyfile(finished, path)
    pending = sorted((cell for key, cell in distinct.items() if not paths[key].exists()), key=_family)
    if pending:
        _run(pending, paths, folder, workers, progress)
    for stray in {*(folder / CELLS).iterdir()} - {*paths.values()}:
        stray.unlink()
    return {key: state.load(path, Trial) for key, path in paths.items()}, len(distinct) - len(pending)


def _run(
    cells: Sequence[Cell], paths: dict[str, Path], folder: Path, workers: Sequence[Worker], progress: Progress
) -> None:
    families = {family: folder / WORK / f"prepared-{number}" for number, family in enumerate({*map(_family, cells)})}
    left = Counter(map(_family, cells))

    def run(cell: Cell, lane: Sequence[Worker], heed: Progress) -> None:
        trial = attempt(cell, families[_family(cell)], lane, heed)
        heed("", 1.0)  # the workers may have been stopped under it
        checkpoint_in(folder).touch()  # which keeps the folder, should the rest be interrupted
        state.save(paths[cell.key], trial)

    progress(f"0 of {len(cells)} cells", 0.0)
    with parallel_map(run, cells, workers) as done:
        for number, (cell, _) in enumerate(done, start=1):
            left[_family(cell)] -= 1
            if not left[_family(cell)]:
                shutil.rmtree(families[_family(cell)], ignore_errors=True)
            progress(f"{number} of {len(cells)} cells", number / len(cells))


def _family(cell: Cell) -> tuple[object, ...]:
    """Cells that may share features. They run together, and then their features are deleted."""
    return cell.task.fingerprint, cell.settings.seed, cell.settings.holdout
