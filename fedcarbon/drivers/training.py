"""From training rows to contenders. Encoding, scaling, selection, tuning and choice see no other rows."""

import time
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from fedcarbon.common.errors import UserError
from fedcarbon.conf import catalog
from fedcarbon.drivers import splits
from fedcarbon.drivers.encoding import FEWEST_ROWS, Encoding
from fedcarbon.drivers.examples import Examples
from fedcarbon.drivers.predictor import FittedRegressor, Predictor, Refusal, floor_of
from fedcarbon.drivers.regressors.entries import Entry
from fedcarbon.drivers.selection.transformer import selector
from fedcarbon.drivers.settings import RegressSettings
from fedcarbon.drivers.sharing import with_round_thresholds
from fedcarbon.models.estimators.exports import NotExportable, exported
from fedcarbon.models.estimators.formulas import Formula, Projected, Sum, Trees
from fedcarbon.simulation.workers import cores
from fedcarbon.state import Array
from fedcarbon.training import devices
from fedcarbon.tuning.search import each, search
from fedcarbon.tuning.space import space_of

_ALL = slice(None)


@dataclass(frozen=True)
class _Inputs:
    """What an estimator is given, and the way back from there to the table's columns and the target's unit."""

    encoding: Encoding
    x: Array
    y: Array
    centre: float = 0.0
    scale: float = 1.0
    projection: tuple[Array, Array] | None = None  # the selector, as a matrix and a shift
    names: list[str] | None = None  # where the estimator takes a frame
    time: str | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    floor: float | None = None  # of the predictions, in the target's unit

    @classmethod
    def scaled(cls, examples: Examples, fewest_rows: int = 1) -> "_Inputs":
        encoding = Encoding.of(examples.features, fewest_rows)
        centre, scale = examples.target.mean(), examples.target.std() or 1.0
        return cls(encoding, encoding(examples.features), (examples.target - centre) / scale, centre, scale)

    @classmethod
    def raw(cls, examples: Examples) -> "_Inputs":
        encoding = Encoding.unscaled(examples.features)
        names = [number.name for number in encoding.numbers]
        return cls(encoding, encoding(examples.features), examples.target, names=names, time=examples.time_name)

    def through(self, selector: Any) -> "_Inputs":
        x, width = selector.fit_transform(self.x, self.y), self.x.shape[1]
        shift = selector.transform(np.zeros((1, width)))[0]
        facts: dict[str, Any] = {
            "curve": [(int(count), float(rmse * self.scale)) for count, rmse in selector.curve_.items()]
        }
        if hasattr(selector, "get_support"):
            facts["selected"] = [self.encoding.columns[at][1] for at in np.flatnonzero(selector.get_support())]
        return replace(self, x=x, projection=(selector.transform(np.eye(width)) - shift, shift), facts=facts)

    def rows(self, rows: Array | slice) -> Any:
        return self.x[rows] if self.names is None else pd.DataFrame(self.x[rows], columns=self.names)

    def fitted(self, entry: Entry, seed: int, options: dict[str, Any], rows: Array | slice = _ALL) -> Any:
        estimator = entry.estimator(seed, **options)
        if self.time and "time" in estimator.get_params():
            estimator.set_params(time=self.time)
        return estimator.fit(self.rows(rows), self.y[rows])

    def predicted(self, estimator: Any, rows: Array) -> Array:
        least = -np.inf if self.floor is None else (self.floor - self.centre) / self.scale
        return np.maximum(estimator.predict(self.rows(rows)), least)

    def predictor(self, formula: Formula) -> Predictor:
        if self.projection:
            formula = Projected(*self.projection, formula)
        return Predictor(self.encoding, Sum((formula,), (float(self.scale),), float(self.centre)), floor=self.floor)


def train(
    examples: Examples, settings: RegressSettings, seed: int, names: Sequence[str], test: Examples | None = None
) -> list[FittedRegressor | Refusal]:
    """Trains each of the models in `names` on the examples, and scores it on folds of them.

    The models train side by side in threads, each on one maths thread, so their number changes no result.
    `test` is for the federated trainer, whose sites score their own test rows.
    """
    entries = [Entry.named(name, settings.regressor.get(name), as_default=not settings.models) for name in names]
    for entry in entries:
        entry.estimator()  # a wrong key is an error, and the libraries load before their threads are limited
    folds = splits.inner(examples, settings, seed) if len(names) > 1 or settings.tuner or settings.selector else []
    one_thread = partial(ThreadpoolController().limit, limits=1)
    # A solver that stops early says so in its score.
    hushed = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
    with hushed, one_thread(), ThreadPoolExecutor(settings.workers or cores(), initializer=one_thread) as pool:
        scaled = _Inputs.scaled(examples, 1 if settings.models else FEWEST_ROWS)
        if settings.selector:
            timed = splits.rule_of(examples, settings) == "time"
            order = {"time": splits.units(examples, "time"), "site": examples.site} if timed else {}
            scaled = scaled.through(selector(settings.selector, seed, folds, **order))
        raw = _Inputs.raw(examples) if any(entry.raw for entry in entries) else scaled
        compared = folds if len(names) > 1 or settings.tuner else []
        scaled, raw = (replace(inputs, floor=floor_of(examples.target)) for inputs in (scaled, raw))
        return list(pool.map(lambda one: _attempt(one, raw if one.raw else scaled, compared, settings, seed), entries))


def fit(entry: Entry, examples: Examples, seed: int = 0) -> Predictor:
    """Trains one model with the options of its entry, without folds, tuning or a floor."""
    inputs = (_Inputs.raw if entry.raw else _Inputs.scaled)(examples)
    return inputs.predictor(_formula(inputs.fitted(entry, seed, {}), inputs)[0])


def _attempt(
    entry: Entry, inputs: _Inputs, folds: list[splits.Split], settings: RegressSettings, seed: int
) -> FittedRegressor | Refusal:
    if entry.most_rows and len(inputs.y) > entry.most_rows:
        return Refusal(entry.name, f"it is too slow on more than {entry.most_rows:,} rows; sample with rows=")
    try:
        with devices.using(settings.device):  # a thread does not inherit it
            return _contender(entry, inputs, folds, settings, seed)
    except (UserError, ValueError, TypeError) as error:  # the last two are how libraries refuse an option, or a table
        return Refusal(entry.name, " ".join(str(error).partition("Stack trace")[0].split())[:300])


def _contender(
    entry: Entry, inputs: _Inputs, folds: list[splits.Split], settings: RegressSettings, seed: int
) -> FittedRegressor:
    def validate(options: dict[str, Any]) -> float:
        misses = [
            inputs.predicted(inputs.fitted(entry, seed, options, known), held) - inputs.y[held] for known, held in folds
        ]
        return float(inputs.scale * np.sqrt(np.mean(np.concatenate(misses) ** 2))) if folds else np.nan

    facts = dict(inputs.facts)
    if settings.tuner and entry.space:
        tuner, given = catalog.build("tuner", settings.tuner), entry.estimator().get_params()
        space = space_of(entry.space, f"regressor.{entry.name}.space.")
        defaults = {key: given[key] for key in entry.space}
        found = search(tuner, space, each(validate), defaults=defaults, trials=settings.trials, seed=seed)
        options, validation = dict(found.best.values), found.best.loss
        if found.failed:
            facts["notes"] = [f"Some trials of {entry.name} failed, such as with {found.failed[0].failure}"]
    else:
        options, validation = {}, validate({})
    started = time.thread_time()
    estimator = inputs.fitted(entry, seed, options)
    seconds = time.thread_time() - started
    formula, facts["can_save"] = _formula(estimator, inputs)
    if isinstance(formula, Trees) and not settings.models:
        formula = with_round_thresholds(formula, inputs.x)
    if hasattr(estimator, "elasticities_"):
        facts["elasticities"] = estimator.elasticities_.to_dict()
    return FittedRegressor(entry.name, inputs.predictor(formula), seconds, validation, options, facts)


def _formula(estimator: Any, inputs: _Inputs) -> tuple[Any, bool]:
    """The formula that is both scored and saved, and True; or, if none matches, the estimator's method and False."""
    some = slice(None, None, 1 + len(inputs.y) // 50)
    try:
        formula = exported(estimator)
        if np.allclose(formula(inputs.x[some]), estimator.predict(inputs.rows(some)), rtol=1e-4, atol=1e-4):
            return formula, True
    except NotExportable:
        pass
    return estimator.predict, False
