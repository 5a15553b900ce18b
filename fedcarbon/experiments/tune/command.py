"""`fedcarbon tune`: searches for a run's settings, on the data before its test window."""

import time
from dataclasses import asdict
from functools import cached_property
from typing import Any

import pandas as pd
import yaml

from fedcarbon import api
from fedcarbon.conf import catalog
from fedcarbon.conf.settings import Tree
from fedcarbon.datasets.load import load
from fedcarbon.experiments.tune import record
from fedcarbon.experiments.tune.request import Request
from fedcarbon.experiments.tune.validation import Past, Validation
from fedcarbon.simulation import workers
from fedcarbon.storage.folder import building, destination
from fedcarbon.storage.provenance import identity
from fedcarbon.storage.results import Run
from fedcarbon.tuning.search import search


class Tuning(Run):
    """A tuning's results in a folder."""

    @cached_property
    def trials(self) -> pd.DataFrame:
        return self.table("trials")

    @property
    def settings(self) -> Tree:
        """The best, as keywords for `fedcarbon.run`."""
        return yaml.safe_load((self.folder / "best.yaml").read_text(encoding="utf-8"))


def tune(source: "api.Source" = None, /, *, progress: api.Progress = api.quiet, **options: Any) -> Tuning:
    """Takes a run's settings, and `tuner`, `trials`, `space`, `metric` and `validation_start`."""
    started = time.perf_counter()
    request = Request.of(api.tree_of(source, options))
    order, settings = request.order, request.settings
    with workers.started(settings, api.preload(settings)) as pool:
        tuner = catalog.build("tuner", order.tuner)
        panel = load(settings.data, api.frame_of(source))
        past = Past.of(panel.sites, settings, order.validation_start)
        space = request.space(past.sites[0].frequency)
        work = identity("tune", past.key(settings), asdict(order), repr(space))
        target = destination(settings.output, "tune", work)
        with building(target, work, resumable=True) as folder:
            progress(f"0 of {order.trials} trials", 0.0)
            validation = Validation(request, past, folder, pool, progress)
            defaults = request.defaults(space)
            found = search(tuner, space, validation, defaults=defaults, trials=order.trials, seed=settings.seed)
            progress("report", 1.0)
            record.write(validation, found, space, panel, work, time.perf_counter() - started)
    return Tuning(target)
