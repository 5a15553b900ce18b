"""How one emissions series answers its drivers, and how far that answer can be trusted."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fedcarbon.drivers.scenarios.spread import widening
from fedcarbon.state import Array

Model = Callable[[pd.DataFrame], Array]
Fitter = Callable[[pd.DataFrame, pd.Series], Model]
FEWEST_YEARS = 12
_FIRST_ORIGIN, _ORIGINS, _BLOCKS = 8, 15, 6


@dataclass(frozen=True)
class Response:
    """A fitted model of one emissions series. It gives only the change from the last observed value."""

    model: Model
    refits: list[Model]  # each without one block of years
    start: pd.DataFrame  # the drivers in the last observed year
    value: float  # the emissions then
    relative: bool  # whether errors are in logs
    floor: float  # zero, for emissions that were never negative
    errors: Array  # of one-year projections from earlier origins, each by a model fitted up to its origin

    def centre(self, drivers: pd.DataFrame) -> Array:
        return np.maximum(_moved(self.model, self.start, self.value, drivers), self.floor)

    def deviation(self, drivers: pd.DataFrame) -> Array:
        """The standard deviation (years,) of the model's error after the start, if the `drivers` go just so.

        It holds what the model leaves unexplained, which piles up, and the doubt about its fit (a block jackknife),
        which grows as the drivers leave what it has seen.
        """
        centre, *paths = (_moved(model, self.start, self.value, drivers) for model in (self.model, *self.refits))
        doubt = (len(paths) - 1) * _gap(np.array(paths), centre, self.relative).var(axis=0)
        return np.sqrt(np.mean(self.errors**2) * widening(np.ones(len(drivers))) ** 2 + doubt)

    def doubt(self, before: pd.DataFrame, after: pd.DataFrame) -> Array:
        """The jackknife's standard error of the change from the one row `before` to each row `after`."""
        changes = np.array([_moved(model, before, 0.0, after) for model in self.refits])
        return np.sqrt((len(changes) - 1) * changes.var(axis=0))

    def shaken(self, centre: Array, errors: Array) -> Array:
        return centre * np.exp(errors) if self.relative else np.maximum(centre + errors, self.floor)


def learn(fit: Fitter, drivers: pd.DataFrame, emissions: pd.Series, start: pd.DataFrame, value: float) -> Response:
    """Fits a `Response` to the years that have every value, in order. `start` and `value` are as in that class."""
    relative, rows = bool((emissions > 0).all() and value > 0), np.arange(len(emissions))
    errors = []
    for row in rows[_FIRST_ORIGIN:][-_ORIGINS:]:
        model = fit(drivers.iloc[:row], emissions.iloc[:row])
        guess = _moved(model, drivers.iloc[[row - 1]], emissions.iloc[row - 1], drivers.iloc[[row]])
        years = emissions.index[row] - emissions.index[row - 1]
        errors.append(_gap(guess, emissions.iloc[[row]].to_numpy(), relative)[0] / np.sqrt(years))
    kept = (np.delete(rows, block) for block in np.array_split(rows, _BLOCKS))
    refits = [fit(drivers.iloc[own], emissions.iloc[own]) for own in kept]
    floor = 0.0 if min(emissions.min(), value) >= 0 else -np.inf
    return Response(fit(drivers, emissions), refits, start, value, relative, floor, np.array(errors))


def _moved(model: Model, start: pd.DataFrame, value: float, drivers: pd.DataFrame) -> Array:
    predicted = model(pd.concat([start, drivers], ignore_index=True))
    return value + predicted[1:] - predicted[0]


def _gap(values: Array, reference: Array, relative: bool) -> Array:
    """`values` less `reference`; if `relative`, over their mean size, which is like the log ratio but stays finite."""
    gap = values - reference
    return 2 * gap / (np.abs(values) + np.abs(reference)) if relative else gap
