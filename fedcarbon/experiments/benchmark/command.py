"""`fedcarbon benchmark`, which Python knows as `fedcarbon.compare`."""

import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.progress import Progress
from fedcarbon.conf import catalog
from fedcarbon.conf.settings import Tree
from fedcarbon.experiments.benchmark import figures, record
from fedcarbon.experiments.benchmark.cells import cells
from fedcarbon.experiments.benchmark.schedule import run_cells
from fedcarbon.experiments.benchmark.standings import Standings
from fedcarbon.experiments.benchmark.study import compose, with_entries
from fedcarbon.experiments.benchmark.tasks import tasks_of
from fedcarbon.simulation import workers
from fedcarbon.storage.output import output_folder
from fedcarbon.storage.results import Run, saved_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Comparison(Run):
    """A benchmark's results in a folder."""

    labels = ("name", "case", "site", "worst_site", "first", "second", "refusal")

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        return self.table("leaderboard").fillna({"refusal": "", "worst_site": ""})

    sites = saved_table("sites")
    comparisons = saved_table("comparisons")
    runs = saved_table("runs")

    @property
    def latex(self) -> str:
        """The leaderboard as a LaTeX table, as in `leaderboard.tex`."""
        return (self.folder / "leaderboard.tex").read_text("utf-8")

    def curves(self, x: str = "round", y: str = "validation_loss", names: Sequence[str] | None = None) -> "Figure":
        """A Matplotlib figure of a loss, with a panel for each case: the mean over the seeds, within their range.

        Args:
            x: `round`; or `simulated_seconds`, `seconds`, `bytes_up` or `bytes_down`, as running totals.
            y: `validation_loss` or `train_loss`.
            names: The contenders to draw. By default all that train in rounds.
        """
        return figures.curves(self.history, x, y, names)


def compare(tree: Tree, frame: pd.DataFrame | None, progress: Progress) -> Comparison:
    """Runs the benchmark that the user's keys describe, on `frame` or else the data that they name."""
    started = time.perf_counter()
    tree = with_entries(tree)
    study, given = compose(tree)
    cases = [cells(study, task) for task in tasks_of(study, given, frame)]
    everything = [cell for case in cases for cell in case]
    if study.against and all(record.position(cell.settings, study.against) is None for cell in everything):
        raise UserError(f"against={study.against} is no contender's numeric setting; name one, such as rounds")
    settings = everything[0].settings
    # The same benchmark on edited code replaces its results, and runs again only the cells that the edit touches.
    facts = asdict(replace(study, strategies=(), models=(), cells={})), [(one.name, one.purpose) for one in everything]
    with output_folder("benchmark", settings.output, *facts, resumable=True, started=started) as draft:
        with workers.started(settings, catalog.build("model", settings.model).imports) as pool:
            results = run_cells(everything, draft, pool, progress)
        progress("report", 1.0)
        record.write(draft, study, [Standings(case, results, study.reference) for case in cases], tree)
    return Comparison(draft.target)
