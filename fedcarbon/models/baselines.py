"""The forecasts that a model must beat to be worth having."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fedcarbon.datasets.series import SiteSeries
from fedcarbon.job import Task
from fedcarbon.models.adjustment import Scale, adjust, calendar_effects
from fedcarbon.models.almanac import almanac, holiday_names
from fedcarbon.models.arima import Arima
from fedcarbon.models.base import Forecaster, LocalModel, Prediction
from fedcarbon.models.signals import carry_forward, typical_step
from fedcarbon.state import Array, convert


@dataclass(frozen=True)
class Naive(LocalModel):
    """The latest observation; if `seasonal`, the latest one at the same point of the season."""

    seasonal: bool = False

    def fit(self, history: SiteSeries, task: Task) -> Forecaster:
        period = task.frequency.season if self.seasonal else 1
        values = history.values.to_numpy()
        return Repeater(task.horizon, period, typical_step(values, period) or typical_step(carry_forward(values)))

    def restore(self, saved: Any) -> Forecaster:
        return convert(Repeater, saved)


@dataclass(frozen=True)
class Repeater:
    horizon: int
    period: int
    step: float

    def predict(self, series: SiteSeries, origins: Array) -> Prediction:
        values, leads = series.values, np.arange(1, self.horizon + 1)
        same_phase = values.groupby(np.arange(len(values)) % self.period).ffill().to_numpy()
        sources = origins[:, None] - (-leads % self.period)
        point = np.where(sources >= 0, same_phase[sources.clip(0)], np.nan)
        point = np.where(np.isnan(point), carry_forward(values.to_numpy())[origins, None], point)
        return Prediction(point, np.broadcast_to(self.step * np.sqrt(np.ceil(leads / self.period)), point.shape))


@dataclass(frozen=True)
class CalendarArima(LocalModel):
    """Regression on season and holidays, with ARIMA errors."""

    def fit(self, history: SiteSeries, task: Task) -> Forecaster:
        values, names = history.values.to_numpy(), holiday_names(history)
        scale, calendar = Scale.fit(values), almanac(history, 0, names)
        effects = calendar_effects(scale.forward(values), calendar, task.frequency)
        _, adjusted = adjust(scale.forward(values), calendar, effects)
        arima = Arima.fit(adjusted, task.frequency.season)
        return FittedArima(task.horizon, scale, names, effects, arima, float(np.abs(arima.residuals(adjusted)).mean()))

    def restore(self, saved: Any) -> Forecaster:
        return convert(FittedArima, saved)


@dataclass(frozen=True)
class FittedArima:
    horizon: int
    scale: Scale
    holidays: tuple[str, ...]
    effects: Array
    arima: Arima
    step: float

    def predict(self, series: SiteSeries, origins: Array) -> Prediction:
        calendar = almanac(series, self.horizon, self.holidays)
        effect, adjusted = adjust(self.scale.forward(series.values.to_numpy()), calendar, self.effects)
        leads = np.tile(np.arange(1, self.horizon + 1), (len(origins), 1))
        moved = self.arima.filter(adjusted, self.horizon).change(origins, leads)
        z = adjusted[origins, None] + moved + effect[origins[:, None] + leads]
        return Prediction(self.scale.backward(z), self.scale.slope(z) * self.step * leads**0.4)
