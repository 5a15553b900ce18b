"""The forecasts that a model must beat to be worth having."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fedcarbon.datasets.series import SiteSeries
from fedcarbon.features.signals import carry_forward, typical_step
from fedcarbon.job import Task
from fedcarbon.models.base import Forecaster, LocalModel, Prediction
from fedcarbon.models.estimators.arima import Arima
from fedcarbon.models.seasonality import Seasonality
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
        seasonality = Seasonality.fit(history)
        _, adjusted = seasonality.split(history)
        arima = Arima.fit(adjusted, task.frequency.season)
        return FittedArima(task.horizon, seasonality, arima, float(np.abs(arima.residuals(adjusted)).mean()))

    def restore(self, saved: Any) -> Forecaster:
        return convert(FittedArima, saved)


@dataclass(frozen=True)
class FittedArima:
    horizon: int
    seasonality: Seasonality
    arima: Arima
    step: float

    def predict(self, series: SiteSeries, origins: Array) -> Prediction:
        effect, adjusted = self.seasonality.split(series, self.horizon)
        leads = np.tile(np.arange(1, self.horizon + 1), (len(origins), 1))
        moved = self.arima.filter(adjusted, self.horizon).change(origins[:, None], leads)
        return self.seasonality.rejoin(adjusted[origins, None] + moved, effect, origins, self.step * leads**0.4)
