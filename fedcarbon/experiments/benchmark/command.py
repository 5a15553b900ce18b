"""`fedcarbon benchmark`, which Python knows as `fedcarbon.compare`."""

import time
from dataclasses import asdict
from functools import cached_property
from typing import Any

import pandas as pd

from fedcarbon import api
from fedcarbon.common.errors import UserError
from fedcarbon.conf import catalog
from fedcarbon.experiments.benchmark import record
from fedcarbon.experiments.benchmark.cells import cells
from fedcarbon.experiments.benchmark.schedule import complete
from fedcarbon.experiments.benchmark.standings import Standings
from fedcarbon.experiments.benchmark.study import compose
from fedcarbon.experiments.benchmark.tasks import tasks_of
from fedcarbon.simulation import workers
from fedcarbon.storage.folder import building, destination
from fedcarbon.storage.provenance import identity
from fedcarbon.storage.results import Run


class Comparison(Run):
    """A benchmark's results in a folder."""

    labels = ("name", "case", "site", "worst_site", "first", "second", "refusal")

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        return self.table("leaderboard").fillna({"refusal": "", "worst_site": ""})

    @cached_property
    def sites(self) -> pd.DataFrame:
        return self.table("sites")

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        return self.table("comparisons")


def compare(source: "api.Source" = None, /, *, progress: api.Progress = api.quiet, **options: Any) -> Any:
    """Backtests strategies, models and baselines on the same origins. It takes a run's settings and a study's.

    The result is a `Comparison`. A stored study with a `_target_` is run by that function, and gives a `Regression`.
    """
    started, tree = time.perf_counter(), api.tree_of(source, options)
    if (name := tree.get("experiment")) and (stored := catalog.entry("experiment", str(name))).pop("_target_", None):
        given = {key: value for key, value in tree.items() if key != "experiment"}
        return catalog.kind("experiment", name)(stored, given, api.frame_of(source), progress)
    study, given = compose(tree)
    cases = [cells(study, task) for task in tasks_of(study, given, api.frame_of(source))]
    everything = [cell for case in cases for cell in case]
    if study.against and all(record.position(cell.settings, study.against) is None for cell in everything):
        raise UserError(f"against={study.against} is no contender's numeric setting; name one, such as rounds")
    work = identity("benchmark", asdict(study), [cell.key for cell in everything])
    settings = everything[0].settings
    target = destination(settings.output, "benchmark", work)
    with building(target, work, resumable=True) as folder:
        with workers.started(settings, api.preload(settings)) as pool:
            trials, reused = complete(everything, folder, target, pool, progress)
        progress("report", 1.0)
        facts = {"cells": {"all": len(trials), "reused": reused}}
        standings = [Standings(case, trials, study.reference) for case in cases]
        record.write(folder, study, standings, work, facts | {"seconds": {"total": time.perf_counter() - started}})
    return Comparison(target)
