"""`fedcarbon benchmark`, which Python knows as `fedcarbon.compare`."""

import time
from dataclasses import asdict
from functools import cached_property

import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.progress import Progress
from fedcarbon.conf import catalog
from fedcarbon.conf.settings import Tree
from fedcarbon.experiments.benchmark import record
from fedcarbon.experiments.benchmark.cells import cells
from fedcarbon.experiments.benchmark.schedule import run_cells
from fedcarbon.experiments.benchmark.standings import Standings
from fedcarbon.experiments.benchmark.study import compose
from fedcarbon.experiments.benchmark.tasks import tasks_of
from fedcarbon.simulation import workers
from fedcarbon.storage.output import output_folder
from fedcarbon.storage.results import Run, saved_table


class Comparison(Run):
    """A benchmark's results in a folder."""

    labels = ("name", "case", "site", "worst_site", "first", "second", "refusal")

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        return self.table("leaderboard").fillna({"refusal": "", "worst_site": ""})

    sites = saved_table("sites")
    comparisons = saved_table("comparisons")


def compare(tree: Tree, frame: pd.DataFrame | None, progress: Progress) -> Comparison:
    """Runs the benchmark that the user's keys describe, on `frame` or else the data that they name."""
    started = time.perf_counter()
    study, given = compose(tree)
    cases = [cells(study, task) for task in tasks_of(study, given, frame)]
    everything = [cell for case in cases for cell in case]
    if study.against and all(record.position(cell.settings, study.against) is None for cell in everything):
        raise UserError(f"against={study.against} is no contender's numeric setting; name one, such as rounds")
    settings = everything[0].settings
    facts = asdict(study), [cell.key for cell in everything]
    with output_folder("benchmark", settings.output, *facts, resumable=True, started=started) as draft:
        with workers.started(settings, catalog.kind("model", settings.model.name).imports) as pool:
            results = run_cells(everything, draft, pool, progress)
        progress("report", 1.0)
        record.write(draft, study, [Standings(case, results, study.reference) for case in cases])
    return Comparison(draft.target)
