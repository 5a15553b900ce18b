"""`fedcarbon tune`: searches for a run's settings, on the data before its test window."""

import time
from collections.abc import Sequence
from dataclasses import asdict, replace

import pandas as pd
import yaml

from fedcarbon.common.progress import Progress
from fedcarbon.conf import catalog
from fedcarbon.conf.settings import Tree
from fedcarbon.datasets.load import load
from fedcarbon.experiments.runner import Runner
from fedcarbon.experiments.tune import record
from fedcarbon.experiments.tune.request import TuneRequest
from fedcarbon.experiments.tune.validation import Past, Summary, Validation
from fedcarbon.simulation.partition import partitioned
from fedcarbon.simulation.workers import Worker
from fedcarbon.storage.output import output_folder
from fedcarbon.storage.results import Run, saved_table
from fedcarbon.tuning.search import search


class Tuning(Run):
    """A tuning's results in a folder."""

    trials = saved_table("trials")

    @property
    def settings(self) -> Tree:
        """The best trial's settings, as keywords for `fedcarbon.run`."""
        return yaml.safe_load((self.folder / "best.yaml").read_text(encoding="utf-8"))


def tune(request: TuneRequest, frame: pd.DataFrame | None, workers: Sequence[Worker], progress: Progress) -> Tuning:
    """Runs the search on `frame`, or else on the data that the request names, and writes its folder."""
    started = time.perf_counter()
    options, settings = request.options, request.settings
    tuner = catalog.build("tuner", options.tuner)
    panel, test_start = partitioned(load(settings.data, frame), settings.partition, settings)
    past = Past.of(panel.sites, replace(settings, test_start=test_start), options.validation_start)
    space = request.space(past.sites[0].frequency)
    facts = past.key(settings), asdict(options), repr(space)
    with output_folder("tune", settings.output, *facts, resumable=True, started=started) as draft:
        runner = Runner(Summary, draft.folder, progress, options.trials, "trials", workers, on_error=Summary.failed)
        validation = Validation(request, past, runner)
        defaults = request.defaults(space)
        found = search(tuner, space, validation, defaults=defaults, trials=options.trials, seed=settings.seed)
        progress("report", 1.0)
        record.write(draft, validation, found, space, panel)
    return Tuning(draft.target)
