"""How much to add of three corrections: the network's, the shared trees' and those of the site's own trees.

The weights are judged on rows that none of them was fitted to.
"""

import numpy as np

from fedcarbon.features import ridge
from fedcarbon.models.estimators.forest import derivatives
from fedcarbon.models.hybrid.stages import LARGEST_CORRECTION
from fedcarbon.state import Array

NEAR = 3  # leads up to this one have weights of their own
PRIOR = np.array([0.3, 0.2, 0.2])
CHECK_SLACK = 2.0  # about one standard error, for rows that overlap
OWN = np.array([0, 0, 1])  # marks the correction that needs no other site
LEAST = 0.05  # a few held-out blocks cannot prove that a correction is worthless
# In units of summed squared corrections. Rows at far leads overlap, and tell less.
POOL_PENALTY = np.array([[15.0], [100.0]]) * np.ones(3)
SITE_PENALTY = np.array([[60.0], [300.0]]) * np.ones(3)


def equations(corrections: Array, targets: Array, leads: Array) -> Array:
    """(near and far, 3, 4): X'WX beside X'Wy, from `corrections` (rows, 3)."""
    table, weights = np.column_stack([_bounded(corrections), targets]).astype(float), derivatives(targets)[1]
    return np.array([(table[rows, :-1].T * weights[rows]) @ table[rows] for rows in (leads <= NEAR, leads > NEAR)])


def weights(own: Array, pooled: Array) -> Array:
    """(near and far, 3): the site's own evidence, shrunk towards that of all sites."""
    common = np.broadcast_to(PRIOR, POOL_PENALTY.shape)
    if np.linalg.eigvalsh(pooled[..., :-1]).min() > -1e-3:  # as it is in any sum of honest sites' equations
        common = ridge.solve(pooled[..., :-1], pooled[..., -1], POOL_PENALTY, PRIOR).clip(0, 1)
    return ridge.solve(own[..., :-1], own[..., -1], SITE_PENALTY, common).clip(LEAST, 1)


def limits(checked: Array) -> Array:
    """(near and far, 3): the most that each correction may weigh, from `equations` on some of a site's training rows.

    A sound correction fits those rows at least as well as new ones. One that does not was spoiled by other sites.
    """
    squares = np.diagonal(checked, axis1=1, axis2=2) + 1e-9
    return (checked[..., -1] / squares + np.sqrt(CHECK_SLACK / squares)).clip(0, 1)


def most(years: float) -> float:
    """The most that any correction may weigh after a history of so many `years`.

    Corrections learn the season in which they were trained, and held-out days of that same season cannot expose it.
    """
    return float(np.interp(years, (0.5, 1), (LEAST, 1)))


def apply(weights: Array, corrections: Array, leads: Array) -> Array:
    """The weighted sum of `corrections` (..., 3) at `leads` (...), in expected errors."""
    return (weights[(leads > NEAR).astype(int)] * _bounded(corrections)).sum(axis=-1)


def _bounded(corrections: Array) -> Array:
    return corrections.clip(-LARGEST_CORRECTION, LARGEST_CORRECTION)
