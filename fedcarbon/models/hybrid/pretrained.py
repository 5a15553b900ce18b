"""Lets Chronos-2 join a site's combination: its forecast and the hybrid's are weighed by their errors so far."""

import numpy as np

from fedcarbon.datasets.series import SiteSeries
from fedcarbon.models.chronos import ZeroShot
from fedcarbon.models.hybrid.combination import Combination
from fedcarbon.models.hybrid.dynamics import between_knots, knots
from fedcarbon.state import Array

PRIORS = np.array([0.5, 0.5])


def joined(chronos: ZeroShot, series: SiteSeries, origins: Array, points: list[Array]) -> list[Array]:
    """Each of the hybrid's `points` (origins, leads) combined with Chronos-2's, wherever that makes a forecast."""
    other, horizon = chronos.predict(series, origins).point, chronos.horizon
    values, leads = np.r_[series.values.to_numpy(), np.full(horizon, np.nan)], knots(horizon)
    targets, combined = origins[:, None] + leads, []
    for point in points:
        misses = np.zeros((2, len(leads), len(values)))
        misses[:, np.arange(len(leads)), targets] = values[targets] - np.array([point, other])[..., leads - 1]
        misses[:, np.isnan(misses).any(axis=0)] = 0
        weights = Combination.of(misses, leads, 0, series.frequency).weights(origins, PRIORS)
        combined.append(point + between_knots(weights, horizon)[..., 1] * np.nan_to_num(other - point))
    return combined
