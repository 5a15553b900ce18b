"""A site's finished hybrid."""

import math
from dataclasses import dataclass

import numpy as np

from fedcarbon.datasets.series import SiteSeries
from fedcarbon.features.signals import latest_seen
from fedcarbon.job import Task
from fedcarbon.models.base import Prediction
from fedcarbon.models.estimators.forest import Forest
from fedcarbon.models.hybrid import blend
from fedcarbon.models.hybrid.encoding import SeriesEncoding
from fedcarbon.models.hybrid.fitting import Fitter
from fedcarbon.models.hybrid.model import Hybrid
from fedcarbon.models.hybrid.stages import TOTAL
from fedcarbon.models.hybrid.statistical import Statistical, StatisticalFit
from fedcarbon.state import Array

WIDTH_POWER = 0.5  # how far the network's opinion of the error's size is taken
OPTIMISM = 0.95  # errors on the days that were fitted to are smaller than those to come
_APPRAISED = 2800  # pairs
_PAIRS = 50_000  # of origin and lead, at a time


@dataclass(frozen=True)
class HybridForecaster:
    model: Hybrid
    task: Task
    fit: StatisticalFit
    weights: Array
    forests: tuple[Forest, Forest]  # the shared trees, and the site's own
    blend: Array
    fitted_to: float  # the time of the last training step, in seconds

    def predict(self, series: SiteSeries, origins: Array) -> Prediction:
        statistical = Statistical(self.fit, series, self.task, training=False)
        encoding = SeriesEncoding(self.model, self.task, self.weights, statistical.sequence())
        scale = statistical.total.component.scale
        seconds = series.values.index.as_unit("s").asi8
        age = np.arange(len(seconds)) - latest_seen(series.values.to_numpy())
        points, spreads, parts = [], [], []
        for now in np.array_split(origins, -(-len(origins) * self.task.horizon // _PAIRS)):
            leads = np.tile(np.arange(1, self.task.horizon + 1), (len(now), 1))
            forecasts = statistical.forecast(now, leads)
            output, bins = encoding.at(now, forecasts.inputs)
            # Earlier origins serve only to calibrate the intervals, and corrections fitted to them would flatter.
            new = seconds[now] >= self.fitted_to
            rows = bins[new].reshape(-1, bins.shape[-1])
            trees = [forest.predict(rows).reshape(leads[new].shape) for forest in self.forests]
            z = forecasts.z.copy()
            z[new] += forecasts.scale[new] * blend.apply(self.blend, np.dstack([output[new, :, 0], *trees]), leads[new])
            width = np.exp(WIDTH_POWER * output[..., 1].clip(-2, 2)) * (1 + age[now, None] / leads) ** 0.25
            width[~new] *= OPTIMISM
            points.append(scale.backward(z))
            spreads.append(scale.slope(z) * forecasts.scale * width)
            parts.append(forecasts.parts)
        by_part = {name: np.concatenate([chunk[name] for chunk in parts]) for name in parts[0]}
        insights = self._insights() | {f"attention_{age}": share for age, share in enumerate(encoding.attention())}
        return Prediction(np.concatenate(points), np.concatenate(spreads), by_part, insights, self._notes())

    def appraise(self, series: SiteSeries, origins: Array) -> dict[str, float]:
        """The share of the regressions' absolute error that pooling took away, over a sample of the origins."""
        if not self.fit.reliance:
            return {}
        alone = Fitter(self.model, self.task, series.head(self.fit.steps)).alone(self.fit)
        count = min(len(origins), math.ceil(_APPRAISED / self.task.horizon))
        origins = origins[np.linspace(0, len(origins) - 1, count).astype(int)]
        leads = np.tile(np.arange(1, self.task.horizon + 1), (len(origins), 1))
        errors = []
        for fit in self.fit, alone:
            statistical = Statistical(fit, series, self.task, training=False)
            values = statistical.total.component.scale.backward
            misses = values(statistical.actual(origins, leads)) - values(statistical.forecast(origins, leads).z)
            errors.append(np.nansum(np.abs(misses)))
        return {"sharing_gain": 1 - errors[0] / errors[1]} if errors[1] else {}

    def _insights(self) -> dict[str, float]:
        weights = self.blend[: 1 + (self.task.horizon > blend.NEAR)].mean(axis=0) * self.model.corrections(self.task)
        insights = {"pooled": self.fit.reliance, **dict(zip(("network", "trees", "own_trees"), weights, strict=True))}
        if arima := self.fit.components[TOTAL].arima:
            insights |= dict(zip(("arima_p", "arima_d", "arima_q"), arima.order, strict=True))
        return insights

    def _notes(self) -> tuple[str, ...]:
        if self.model.garch and not self.fit.garch.converged:
            return ("GARCH had too few residuals or did not converge, so a plain variance was used",)
        return ()
