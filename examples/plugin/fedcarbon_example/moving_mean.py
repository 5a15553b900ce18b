"""The mean of the latest observations, at every lead."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import PositiveInt

from fedcarbon.datasets.series import SiteSeries
from fedcarbon.job import Task
from fedcarbon.models.base import Forecaster, LocalModel, Prediction
from fedcarbon.state import Array, convert


@dataclass(frozen=True)
class MovingMean(LocalModel):
    """It learns nothing but the horizon, and so can be its own forecaster."""

    window: PositiveInt = 7
    horizon: int = 0  # set by `fit`

    def fit(self, history: SiteSeries, task: Task) -> Forecaster:
        return replace(self, horizon=task.horizon)

    def restore(self, saved: Any) -> Forecaster:
        return convert(MovingMean, saved)

    def predict(self, series: SiteSeries, origins: Array) -> Prediction:
        means = series.values.ffill().rolling(self.window, min_periods=1).mean()
        # A rough size of the error is enough, since the intervals are calibrated afterwards.
        misses = (series.values - means.shift()).abs().expanding().mean().fillna(0).clip(1e-9)
        return Prediction(*(np.tile(column.to_numpy()[origins, None], self.horizon) for column in (means, misses)))
