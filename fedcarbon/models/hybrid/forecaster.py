"""A site's finished hybrid."""

from dataclasses import dataclass

import numpy as np

from fedcarbon.datasets.series import SiteSeries
from fedcarbon.features.signals import latest_seen
from fedcarbon.job import Task
from fedcarbon.models.base import Prediction
from fedcarbon.models.chronos import ZeroShot
from fedcarbon.models.estimators.forest import Forest
from fedcarbon.models.hybrid import blend, pretrained
from fedcarbon.models.hybrid.encoding import SeriesEncoding
from fedcarbon.models.hybrid.model import Hybrid
from fedcarbon.models.hybrid.stages import TOTAL
from fedcarbon.models.hybrid.statistical import Statistical, StatisticalFit
from fedcarbon.state import Array, Arrays

WIDTH_POWER = 0.5  # how far the network's opinion of the error's size is taken
OPTIMISM = 0.95  # errors on the days that were fitted to are smaller than those to come
_PAIRS = 50_000  # of origin and lead, at a time


@dataclass(frozen=True)
class HybridForecaster:
    """It holds no observation and no error: whatever depends on them is worked out from the series it is given."""

    model: Hybrid
    task: Task
    fit: StatisticalFit
    weights: Array
    forests: tuple[Forest, Forest]  # the shared trees, and the site's own
    blend: Array
    fitted_to: float  # the time of the last training step, in seconds
    chronos: ZeroShot | None = None

    def predict(self, series: SiteSeries, origins: Array) -> Prediction:
        statistical = Statistical(self.fit, series, self.task)
        encoding = None
        if any(self.model.corrections(self.task)):
            encoding = SeriesEncoding(self.model, self.task, self.weights, statistical.sequence())
        chunks = np.array_split(origins, -(-len(origins) * self.task.horizon // _PAIRS))
        made = [self._forecast(statistical, encoding, series, chunk) for chunk in chunks]
        point, alone, spread = (np.concatenate(arrays) for arrays in list(zip(*made, strict=True))[:3])
        if self.chronos:
            point, alone = pretrained.joined(self.chronos, series, origins, [point, alone])
        parts = {name: np.concatenate([chunk[3][name] for chunk in made]) for name in series.parts}
        insights = self._insights(statistical, origins[-1]) | self._sharing_gain(series, origins, point, alone)
        if encoding:
            insights |= {f"attention_{age}": share for age, share in enumerate(encoding.attention())}
        return Prediction(point, spread, parts, insights, self._notes())

    def _forecast(
        self, statistical: Statistical, encoding: SeriesEncoding | None, series: SiteSeries, origins: Array
    ) -> tuple[Array, Array, Array, Arrays]:
        """The point forecasts, those without the other sites, their spreads, and the parts, in the site's unit."""
        leads = np.tile(np.arange(1, self.task.horizon + 1), (len(origins), 1))
        forecasts, scale = statistical.forecast(origins, leads), statistical.total.component.scale
        z, alone = forecasts.z.copy(), forecasts.alone.copy()
        age = origins - latest_seen(series.values.to_numpy())[origins]
        width = (1 + age[:, None] / leads) ** 0.25
        unseen = self._unseen(series, origins)
        if encoding:
            output, bins = encoding.at(origins, statistical.inputs(origins, leads, forecasts))
            width *= np.exp(WIDTH_POWER * output[..., 1].clip(-2, 2))
            # Earlier origins serve only to calibrate the intervals, and corrections fitted to them would flatter.
            new = unseen & ~statistical.total.still(origins)
            rows = bins[new].reshape(-1, bins.shape[-1])
            trees = [forest.predict(rows).reshape(leads[new].shape) for forest in self.forests]
            corrections = np.dstack([output[new, :, 0], *trees])
            z[new] += forecasts.scale[new] * blend.apply(self.blend, corrections, leads[new])
            alone[new] += forecasts.scale[new] * blend.apply(self.blend * blend.OWN, corrections, leads[new])
        width[~unseen] *= OPTIMISM
        spread = scale.slope(z) * forecasts.scale * width
        return scale.backward(z), scale.backward(alone), spread, statistical.parts(origins, forecasts)

    def _unseen(self, series: SiteSeries, origins: Array) -> Array:
        return series.values.index.as_unit("s").asi8[origins] >= self.fitted_to

    def _sharing_gain(self, series: SiteSeries, origins: Array, point: Array, alone: Array) -> dict[str, float]:
        """The share of the absolute error that the other sites took away, over the forecasts of unseen steps."""
        if not self.fit.pooled and not self.fit.shared:
            return {}
        values = np.r_[series.values.to_numpy()[: origins[-1] + 2], np.full(self.task.horizon, np.nan)]
        actual, unseen = values[origins[:, None] + np.arange(1, self.task.horizon + 1)], self._unseen(series, origins)
        together, apart = (np.nansum(np.abs(actual - one)[unseen]) for one in (point, alone))
        return {"sharing_gain": 1 - together / apart} if apart else {}

    def _insights(self, statistical: Statistical, origin: int) -> dict[str, float]:
        weights = self.blend[: 1 + (self.task.horizon > blend.NEAR)].mean(axis=0) * self.model.corrections(self.task)
        members = statistical.reliance(origin)
        insights = {"pooled": members["shared"], **dict(zip(("network", "trees", "own_trees"), weights, strict=True))}
        insights |= {f"weight_{name}": weight for name, weight in members.items()}
        if arima := self.fit.components[TOTAL].arima:
            insights |= dict(zip(("arima_p", "arima_d", "arima_q"), arima.order, strict=True))
        return insights

    def _notes(self) -> tuple[str, ...]:
        notes = []
        if self.fit.pooled is None:
            notes.append("an earlier release saved this model, so its regressions were refitted from the observations")
        if self.model.garch and not self.fit.garch.converged and self.task.frequency.season > 1:
            notes.append("GARCH had too few residuals or did not converge, so a plain variance was used")
        return tuple(notes)
