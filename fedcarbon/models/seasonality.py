"""The start that the standard models share, so that they differ only in how they forecast what the calendar leaves."""

from dataclasses import dataclass

import numpy as np

from fedcarbon.datasets.series import SiteSeries
from fedcarbon.features.adjustment import Scale, adjust, calendar_effects
from fedcarbon.features.calendar import calendar_features, holiday_names
from fedcarbon.features.signals import typical_step
from fedcarbon.models.base import Prediction
from fedcarbon.state import Array

LEAST_STEP = 1e-7  # on the log scale; what a constant series is taken to move by


@dataclass(frozen=True)
class Seasonality:
    """A site's log scale, and the effects of weekday, time of day, month and holidays on it."""

    scale: Scale
    holidays: tuple[str, ...]
    effects: Array

    @classmethod
    def fit(cls, history: SiteSeries) -> "Seasonality":
        values, names = history.values.to_numpy(), holiday_names(history)
        scale = Scale.fit(values)
        return cls(
            scale,
            names,
            calendar_effects(scale.forward(values), calendar_features(history, 0, names), history.frequency),
        )

    def split(self, series: SiteSeries, horizon: int = 0) -> tuple[Array, Array]:
        """The calendar's effect up to `horizon` steps past the end, and the adjusted series, which has no gaps."""
        calendar = calendar_features(series, horizon, self.holidays)
        return adjust(self.scale.forward(series.values.to_numpy()), calendar, self.effects)

    def rejoin(self, adjusted: Array, effect: Array, origins: Array, errors: Array) -> Prediction:
        """From (origins, leads) of the adjusted series, and their expected errors."""
        z = adjusted + effect[origins[:, None] + np.arange(1, adjusted.shape[1] + 1)]
        return Prediction(self.scale.backward(z), self.scale.slope(z) * errors)


def typical_moves(adjusted: Array, horizon: int) -> Array:
    """The mean absolute change by lead. Beyond a quarter of the history it grows as a random walk's would."""
    leads, reach = np.arange(1, horizon + 1), min(horizon, max(len(adjusted) // 4, 1))
    knots = np.unique(np.geomspace(1, reach, 8).round().astype(int))
    sizes = np.maximum.accumulate([max(typical_step(adjusted, knot), LEAST_STEP) for knot in knots])
    return np.interp(leads, knots, sizes) * np.sqrt(np.maximum(leads / reach, 1))
