"""Corrects the forecasts of a site whose data is late, from the factors of what the early sites have seen since.

The site learns two regressions from its own past: of its surprise on the factors at the same time, and of its error at
each lead on the surprises that the factors suggested. Both are refitted at every origin on what was known then.
"""

from dataclasses import dataclass, replace

import numpy as np

from fedcarbon.aggregation.factors import Factors
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.features import ridge
from fedcarbon.models.base import Forecaster, Prediction
from fedcarbon.state import Array

LARGEST_SURPRISE, LARGEST_ERROR = 3.0, 4.0  # in usual errors
SURPRISE_PENALTY, LEAD_PENALTY = 10.0, 3.0  # in rows
MEMORIES = np.array([0.0, 0.6, 0.95])  # shares of a surprise that may be left a step later; the regression mixes them
CHANCE_GAIN = 6.0  # a regression is not used until it explains this many rows' variance, for each step that it spans


def surprises(forecaster: Forecaster, series: SiteSeries, factors: Factors) -> Array:
    """The site's scaled errors one step ahead, at each of the factors' steps. They are zero where it has none.

    A site whose data ends before the factors do has none at all, so that every step's sum is over the same sites.
    """
    first, found = _first_position(series, factors), np.zeros(len(factors.values))
    origins = np.arange(max(first - 1, 0), first + len(found) - 1)
    if len(origins) and first + len(found) <= len(series.values):
        errors = _scaled_errors(forecaster.predict(series, origins), series, origins)
        found[origins + 1 - first] = np.nan_to_num(errors[:, 0])
    sizes = np.abs(found[: factors.learning])
    usual = sizes[sizes > 0].mean() if sizes.any() else np.inf
    return (found / usual).clip(-LARGEST_SURPRISE, LARGEST_SURPRISE)


def caught_up(forecaster: Forecaster, series: SiteSeries, factors: Factors) -> Forecaster:
    """The forecaster for the end of `series`: one that uses the factors, if they reach further than the series."""
    first = _first_position(series, factors)
    behind = first + len(factors.values) - len(series.values)
    return Nowcaster(forecaster, factors, behind) if behind > 0 and first < len(series.values) else forecaster


@dataclass(frozen=True)
class Nowcaster:
    """A forecaster for a site whose data is `delay` steps late. At an origin it uses the factors that many steps on."""

    inner: Forecaster
    factors: Factors
    delay: int

    def predict(self, series: SiteSeries, origins: Array) -> Prediction:
        first = _first_position(series, self.factors)
        steps = np.arange(max(first, 0), origins[-1] + 1)
        if not len(steps):
            return self.inner.predict(series, origins)
        every = np.union1d(origins, steps)
        prediction = self.inner.predict(series, every)
        learned = np.searchsorted(every, steps)
        errors = _scaled_errors(prediction, series, every)[learned].clip(-LARGEST_ERROR, LARGEST_ERROR)
        delay = min(self.delay, errors.shape[1])
        padded = np.pad(self.factors.values, ((0, steps[-1] - first + delay + 1), (0, 0)))
        ahead = padded[(steps - first)[:, None] + np.arange(1, delay + 1)]
        shift, narrowing = np.zeros(prediction.point.shape), np.ones(prediction.point.shape)
        shift[learned], narrowing[learned] = _corrections(_expected_surprises(ahead, errors[:, 0]), errors)
        asked = np.searchsorted(every, origins)
        return replace(
            prediction,
            point=(prediction.point + shift * prediction.spread)[asked],
            spread=(prediction.spread * narrowing)[asked],
            parts={name: part[asked] for name, part in prediction.parts.items()},
        )


def _expected_surprises(ahead: Array, surprises: Array) -> Array:
    """(origins, delay), from the factors `ahead` (origins, delay, factors) and each origin's next surprise."""
    coefficients, _ = _running_ridge(ahead[:, 0], surprises, 1, SURPRISE_PENALTY)
    return np.einsum("odf,of->od", ahead, coefficients)


def _corrections(expected: Array, errors: Array) -> tuple[Array, Array]:
    """What to add to each forecast, in spreads, and the factor on its spread. Each is (origins, leads)."""
    shift, narrowing = np.zeros((2, *errors.shape))
    for lead in range(1, errors.shape[1] + 1):
        seen = min(lead, expected.shape[1])
        inputs = expected[:, :seen] @ MEMORIES ** np.arange(seen)[::-1, None]
        targets = errors[:, lead - 1]
        coefficients, explained = _running_ridge(inputs, targets, lead, LEAD_PENALTY)
        rows, squares = _known_sums(np.isfinite(targets) * 1.0, lead), _known_sums(np.nan_to_num(targets) ** 2, lead)
        chance = CHANCE_GAIN * seen * squares / np.maximum(rows, 1)
        trust = (1 - chance / np.maximum(explained, 1e-12)).clip(0, 1)
        shift[:, lead - 1] = trust * (inputs * coefficients).sum(axis=1)
        narrowing[:, lead - 1] = np.sqrt(1 - trust * explained / np.maximum(squares, 1e-12))
    return shift, narrowing


def _running_ridge(inputs: Array, targets: Array, lead: int, penalty: float) -> tuple[Array, Array]:
    """At each origin, the coefficients from the rows whose target has come, and the squares that they explain."""
    inputs, targets = inputs * np.isfinite(targets)[:, None], np.nan_to_num(targets)
    gram = _known_sums(inputs[:, :, None] * inputs[:, None], lead)
    moments = _known_sums(inputs * targets[:, None], lead)
    coefficients = ridge.solve(gram, moments, np.full(inputs.shape[1], penalty))
    return coefficients, (coefficients * moments).sum(axis=1)


def _known_sums(terms: Array, lead: int) -> Array:
    """At each origin, the sum of the terms of the origins at least `lead` steps before it."""
    return np.concatenate([np.zeros((lead, *terms.shape[1:])), terms.cumsum(axis=0)])[: len(terms)]


def _scaled_errors(prediction: Prediction, series: SiteSeries, origins: Array) -> Array:
    """(origins, leads), with NaN where the actual is unknown."""
    leads = np.arange(1, prediction.point.shape[1] + 1)
    misses = np.r_[series.values.to_numpy(), np.full(len(leads), np.nan)][origins[:, None] + leads] - prediction.point
    return np.divide(misses, prediction.spread, out=np.full(misses.shape, np.nan), where=prediction.spread > 0)


def _first_position(series: SiteSeries, factors: Factors) -> int:
    """Where the factors' first step is in the series; negative if the series begins later."""
    begins = series.frequency.floor(series.values.index[0].tz_localize(None).to_pydatetime())
    if begins > factors.start:
        return -series.frequency.steps(factors.start, begins)
    return series.position(factors.start)
