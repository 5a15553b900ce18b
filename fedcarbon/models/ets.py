"""Exponential smoothing of the adjusted series, with additive errors (Hyndman et al., 2008).

x_(t+h) = level_t + (phi + ... + phi^h) trend_t + season_(t+h-m)
"""

import warnings
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from fedcarbon.datasets.series import SiteSeries
from fedcarbon.job import Task
from fedcarbon.models.base import Forecaster, LocalModel, Prediction
from fedcarbon.models.estimators.arima import LONGEST
from fedcarbon.models.seasonality import Seasonality, typical_moves
from fedcarbon.state import Array, convert

LONGEST_SEASON = 24


@dataclass(frozen=True)
class Ets(LocalModel):
    """The trend is absent, linear or damped, and the season fixed or drifting, by AICc."""

    imports = ("statsmodels.tsa.exponential_smoothing.ets",)

    def fit(self, history: SiteSeries, task: Task) -> Forecaster:
        seasonality = Seasonality.fit(history)
        adjusted = seasonality.split(history)[1][-LONGEST:]
        errors, season = typical_moves(adjusted, task.horizon), task.frequency.season
        x = _in_steps(adjusted, errors[0])
        periods = {1, season if season <= min(LONGEST_SEASON, len(x) // 4) else 1}
        drift = float(np.diff(x).mean())
        forms = [(None, False), (drift, False), (drift, True)]
        candidates = [Smoother(*form, period).fit(x) for form, period in product(forms, sorted(periods))]
        return FittedEts(seasonality, min(candidates, key=lambda found: found[1])[0], errors)

    def restore(self, saved: Any) -> Forecaster:
        return convert(FittedEts, saved)


@dataclass(frozen=True)
class Smoother:
    """It starts from the first value and no season, since the calendar's regression has taken the usual one out."""

    trend: float | None  # at the start
    damped: bool
    period: int
    parameters: tuple[float, ...] = ()

    def fit(self, x: Array) -> tuple["Smoother", float]:
        """With its AICc."""
        with warnings.catch_warnings(action="ignore"):
            model = self.model(x)
            found = model.fit(disp=False) if np.ptp(x) else model.smooth(model.start_params)
            return replace(self, parameters=tuple(found.params)), float(np.nan_to_num(found.aicc))

    def forecast(self, x: Array, origins: Array, horizon: int) -> Array:
        """(origins, leads), from one pass over the series."""
        with warnings.catch_warnings(action="ignore"):
            found = self.model(x).smooth(np.array(self.parameters))
        leads = np.arange(1, horizon + 1)
        paths = np.tile(found.level[origins, None], horizon)
        if self.trend is not None:
            paths += found.slope[origins, None] * np.cumsum((found.damping_trend if self.damped else 1.0) ** leads)
        if self.period > 1:
            paths += np.pad(found.season, (self.period, 0))[self.period + origins[:, None] - (-leads % self.period)]
        return paths

    def model(self, x: Array) -> Any:
        from statsmodels.tsa.exponential_smoothing.ets import ETSModel

        parts: dict[str, Any] = {"damped_trend": self.damped}
        if self.trend is not None:
            parts |= {"trend": "add", "initial_trend": self.trend}
        if self.period > 1:
            parts |= {"seasonal": "add", "seasonal_periods": self.period, "initial_seasonal": np.zeros(self.period)}
        return ETSModel(x, initialization_method="known", initial_level=x[0], **parts)


@dataclass(frozen=True)
class FittedEts:
    seasonality: Seasonality
    smoother: Smoother
    errors: Array  # by lead

    def predict(self, series: SiteSeries, origins: Array) -> Prediction:
        horizon, step = len(self.errors), self.errors[0]
        effect, adjusted = self.seasonality.split(series, horizon)
        paths = step * self.smoother.forecast(_in_steps(adjusted, step), origins, horizon)
        return self.seasonality.rejoin(paths, effect, origins, self.errors)


def _in_steps(adjusted: Array, step: float) -> Array:
    """Rounded, or the optimiser would make much of the last bits, which differ with the unit."""
    return (adjusted / step).round(5)
