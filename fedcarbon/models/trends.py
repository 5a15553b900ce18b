"""Two plain forecasts that carry a trend on. Both work on the site's log scale, less its calendar's effects."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fedcarbon.datasets.series import SiteSeries
from fedcarbon.features.signals import recurse
from fedcarbon.job import Task
from fedcarbon.models.base import Forecaster, LocalModel, Prediction
from fedcarbon.models.seasonality import Seasonality, typical_moves
from fedcarbon.state import Array, convert

SMOOTHINGS = np.linspace(0.1, 1, 19)


@dataclass(frozen=True)
class Drift(LocalModel):
    """The last value, plus the mean change up to the origin for each lead."""

    def fit(self, history: SiteSeries, task: Task) -> Forecaster:
        seasonality = Seasonality.fit(history)
        return FittedTrend(seasonality, typical_moves(seasonality.split(history)[1], task.horizon))

    def restore(self, saved: Any) -> Forecaster:
        return convert(FittedTrend, saved)


@dataclass(frozen=True)
class Theta(Drift):
    """Exponential smoothing, plus half the slope of a straight line fitted up to the origin (Hyndman and Billah, 2003).

    x_(t+h) = level_t + slope_t / 2 * (h - 1 + (1 - (1 - smoothing)^(t+1)) / smoothing)
    """

    def fit(self, history: SiteSeries, task: Task) -> Forecaster:
        seasonality = Seasonality.fit(history)
        x = seasonality.split(history)[1]
        # Rounded, so that a tie is broken alike whatever unit the data came in.
        errors = [round(float(np.mean((x[1:] - _level(x, one)[:-1]) ** 2)), 14) for one in SMOOTHINGS]
        return FittedTrend(seasonality, typical_moves(x, task.horizon), float(SMOOTHINGS[np.argmin(errors)]))


@dataclass(frozen=True)
class FittedTrend:
    seasonality: Seasonality
    errors: Array  # by lead
    smoothing: float | None = None  # Theta's; None for the drift

    def predict(self, series: SiteSeries, origins: Array) -> Prediction:
        effect, x = self.seasonality.split(series, len(self.errors))
        now, leads = origins[:, None], np.arange(1, len(self.errors) + 1)
        if self.smoothing is None:
            paths = x[now] + (x[now] - x[0]) / np.maximum(now, 1) * leads
        else:
            lag = (1 - (1 - self.smoothing) ** (now + 1)) / self.smoothing
            paths = _level(x, self.smoothing)[now] + _slopes(x)[now] / 2 * (leads - 1 + lag)
        return self.seasonality.rejoin(paths, effect, origins, self.errors)


def _level(x: Array, smoothing: float) -> Array:
    return x[0] + recurse(smoothing * (x - x[0]), 1 - smoothing)


def _slopes(x: Array) -> Array:
    """At each step, the least-squares slope of the series up to it."""
    steps = np.arange(len(x), dtype=float)
    products = np.cumsum(steps * (x - x[0])) - steps / 2 * np.cumsum(x - x[0])
    return products / np.maximum(steps * (steps + 1) * (steps + 2) / 12, 0.5)
