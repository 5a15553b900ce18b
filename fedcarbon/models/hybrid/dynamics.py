"""A ridge regression for each lead, of a component's adjusted change on its regressors.

Each site's coefficients are shrunk towards those of all sites together, which follow from summed normal equations.
"""

from dataclasses import dataclass

import numpy as np

from fedcarbon.features import ridge
from fedcarbon.features.adjustment import recency
from fedcarbon.job import Task
from fedcarbon.models.hybrid.regressors import Regressors
from fedcarbon.state import Array, Arrays

PENALTY = 9.0  # in rows, at lead 1. Later leads' rows overlap and tell less, so it grows as
PENALTY_GROWTH = 0.5  # this power of the lead.
TRUST_IN_POOL = 1.0, 8.0  # if none of the sites has the same calendar, and if all have
YOUNG_BOOST, YOUNG_SEASONS = 8.0, 26
MOST_ORIGINS = 8000
REACH = 0.2  # how far the leads that a knot is fitted on lie from it, as a share of it
_GOLDEN = (5**0.5 - 1) / 2  # whose multiples fall in step with no season


def knots(horizon: int) -> Array:
    """The leads that are fitted; those between them are interpolated."""
    leads = [1]
    while leads[-1] < horizon:
        leads.append(min(max(leads[-1] + 1, round(leads[-1] * 1.3)), horizon))
    return np.array(leads)


def between_knots(values: Array, horizon: int) -> Array:
    """(knots, columns) to (leads, columns)."""
    leads, fitted = np.arange(1, horizon + 1), knots(horizon)
    return np.column_stack([np.interp(leads, fitted, column) for column in values.T])


def training_origins(regressors: Regressors, season: int, most: int) -> Array:
    origins = np.flatnonzero(regressors.observed)
    origins = origins[origins >= min(season, len(regressors.observed) // 4)]
    return origins[np.linspace(0, len(origins) - 1, min(len(origins), most)).astype(int)]


@dataclass(frozen=True)
class Equations:
    """Normal equations by knot, divided by the variance of their target so that every site's rows count alike."""

    gram: Array
    moments: Array
    penalty: Array

    @classmethod
    def of(cls, regressors: Regressors, task: Task) -> "Equations":
        steps = len(regressors.observed)
        candidates = training_origins(regressors, task.frequency.season, MOST_ORIGINS)
        weights = recency(steps, task.frequency)
        observed, by_knot = np.r_[regressors.observed, np.zeros(task.horizon, bool)], []
        for lead in knots(task.horizon):
            leads = _around(lead, candidates, task.horizon)
            known = observed[candidates + leads]
            origins, leads = candidates[known], leads[known]
            x = np.hstack([regressors.at_origin[origins], regressors.at_lead(origins, leads[:, None])[:, 0]])
            y = regressors.adjusted[origins + leads] - regressors.adjusted[origins]
            by_knot.append(_equations(x, y, weights[origins], PENALTY * lead**PENALTY_GROWTH))
        return cls(*(np.array(arrays) for arrays in zip(*by_knot, strict=True)))

    def statistics(self, key: str) -> Arrays:
        arrays = {"gram": self.gram, "moments": self.moments, "penalty": self.penalty, "sites": np.ones(())}
        return {f"{key}/{name}": array for name, array in arrays.items()}

    def solve(self, sums: Arrays, key: str, seasons: float, peers: float) -> tuple[Array, float]:
        """Coefficients by knot, and the share of them that the other sites decide.

        `peers` is the number of sites that have the same calendar, and so are likely to behave alike.
        """
        penalty = self.penalty * (1 + YOUNG_BOOST * np.exp(-seasons / YOUNG_SEASONS))
        if (sites := sums.get(f"{key}/sites", 0)) < 2:
            return ridge.solve(self.gram, self.moments, penalty), 0.0
        pooled = ridge.solve(sums[f"{key}/gram"], sums[f"{key}/moments"], sums[f"{key}/penalty"] * min(1, 4 / sites))
        penalty = penalty * np.interp(peers / sites, (0, 1), TRUST_IN_POOL)
        # How far a unit shift of the pooled coefficients moves the site's own, on average.
        pull = np.diagonal(np.linalg.inv(self.gram + penalty[..., None] * np.eye(penalty.shape[1])), 0, 1, 2) * penalty
        used = np.diagonal(sums[f"{key}/gram"], 0, 1, 2) > 0
        return ridge.solve(self.gram, self.moments, penalty, pooled), float(pull[used].mean()) if used.any() else 0.0


def _around(knot: int, origins: Array, horizon: int) -> Array:
    """A lead near the knot for each origin.

    A knot stands for its neighbours too. Alone, a lead of whole seasons would learn nothing about the season.
    """
    reach = int(knot * REACH)
    low, high = knot - reach, min(knot + reach, horizon)
    return low + (origins * _GOLDEN % 1 * (high - low + 1)).astype(int)


def _equations(x: Array, y: Array, weights: Array, rows: float) -> tuple[Array, Array, Array]:
    inputs = x.shape[1]
    if len(y) < 3 or (variance := np.mean(y**2)) < 1e-16:
        return np.zeros((inputs, inputs)), np.zeros(inputs), np.full(inputs, rows)
    x, y = x / np.sqrt(variance), y / np.sqrt(variance)
    sizes = np.mean(x**2, axis=0)
    # A faint input would otherwise get a large coefficient for free.
    penalty = rows * np.maximum(sizes, max(0.09 * np.median(sizes), 0.01))
    return *ridge.normal_equations(x, y, weights, penalty, bend=1.5), penalty
