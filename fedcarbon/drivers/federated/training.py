"""`regress` with a mode: the rows are dealt out to their sites, and each model is fitted by a simulated federation."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
import pandas as pd

from fedcarbon.algorithm import Algorithm
from fedcarbon.common.errors import UserError
from fedcarbon.conf.algorithms import algorithm_of
from fedcarbon.datasets.limits import MAX_SITES
from fedcarbon.drivers import splits
from fedcarbon.drivers.evaluation import Trainer
from fedcarbon.drivers.examples import Examples
from fedcarbon.drivers.federated.data import SiteRows
from fedcarbon.drivers.federated.entries import federated
from fedcarbon.drivers.federated.simulation import Simulated
from fedcarbon.drivers.federated.task import GROUP, Columns, TableTask
from fedcarbon.drivers.predictor import FittedRegressor, Refusal
from fedcarbon.drivers.settings import RegressSettings
from fedcarbon.job import Choice, Job
from fedcarbon.privacy.settings import DP
from fedcarbon.simulation.workers import Worker, started


@contextmanager
def trainer(settings: RegressSettings) -> Iterator[Trainer]:
    """The function that trains models across the sites, with simulated workers that live as long as the context."""
    for key in ("selector", "tuner"):
        if getattr(settings, key):
            raise UserError(f"{key}= needs all the rows in one place, and mode= keeps them apart; leave one out")
    # The settings are checked before any data is read. Which model is used makes no difference to that.
    algorithm = _algorithm(settings, Choice("least_squares"), settings.seed)
    algorithm.check()
    if isinstance(algorithm.privacy, DP):
        raise UserError(
            f"privacy={settings.privacy.name} needs public bounds on every column, and a table has none; "
            "use privacy=secagg"
        )
    with started(settings, [__name__]) as workers:
        yield partial(_train, workers)


def _train(
    workers: Sequence[Worker],
    examples: Examples,
    settings: RegressSettings,
    seed: int,
    names: Sequence[str],
    test: Examples | None = None,
) -> list[FittedRegressor | Refusal]:
    """Trains each model across the sites. Several are ranked by their errors on one fold of the training rows."""
    models = {name: federated(name, settings.regressor.get(name), settings.privacy) for name in names}
    sites, task, fold = _dealt(examples, test), TableTask(_columns(examples), settings.fewest_rows, seed), None
    if test is not None and sum(isinstance(model, Choice) for model in models.values()) > 1:
        fold = _dealt(*map(examples.take, splits.inner(examples, settings, seed)[0]))
    fits: list[FittedRegressor | Refusal] = []
    for name, model in models.items():
        if isinstance(model, Refusal):
            fits.append(model)
            continue
        algorithm, begun = _algorithm(settings, model, seed), time.perf_counter()
        run = Simulated.of(algorithm, task, sites, workers)
        seconds = time.perf_counter() - begun
        if test is not None and not run.scored:
            raise UserError(
                f"no site has {task.fewest_rows} test rows to report on; raise test_size, or lower fewest_rows"
            )
        validation = Simulated.of(algorithm, task, fold, workers).scores.get("rmse", np.nan) if fold else np.nan
        fits.append(FittedRegressor(name, run.predictor, seconds, validation, facts=run.facts, tested=run.scores))
    return fits


def _algorithm(settings: RegressSettings, model: Choice, seed: int) -> Algorithm:
    keys = "mode", "strategy", "privacy", "rounds", "participation"
    # The sites of a simulation have no reason to fail, and a fit without one of them would not be the pooled fit.
    return algorithm_of(Job(**{key: getattr(settings, key) for key in keys}, model=model, seed=seed, quorum=1), GROUP)


def _columns(examples: Examples) -> Columns:
    numbers = [str(name) for name, cells in examples.features.items() if cells.dtype.kind == "f"]
    categories = [str(name) for name in examples.features if name not in numbers]
    return Columns(
        examples.target_name, tuple(numbers), tuple(categories), bool(examples.features[numbers].isna().any(axis=None))
    )


def _dealt(training: Examples, test: Examples | None) -> dict[str, SiteRows]:
    """Deals the training and the test rows out to their sites."""
    if training.site is None:
        raise UserError("mode= needs to know whose each row is; name the column with data.site=")
    halves = training, training.take(np.arange(0)) if test is None else test
    places = [pd.Series(half.site).groupby(half.site).indices for half in halves]
    names = sorted({*places[0], *places[1]})
    if len(names) > MAX_SITES:
        raise UserError(
            f"data.site has {len(names):,} values, above the limit of {MAX_SITES:,}; choose a coarser column"
        )
    return {
        name: SiteRows(*(half.take(rows.get(name, np.arange(0))) for half, rows in zip(halves, places, strict=True)))
        for name in names
    }
