"""Ridge regression that outliers cannot pull far."""

import numpy as np

from fedcarbon.state import Array

LIGHTER = 0.1


def normal_equations(x: Array, y: Array, weights: Array, penalty: Array, bend: float) -> tuple[Array, Array]:
    """X'WX and X'Wy under Huber's loss, by reweighting. The loss turns linear at `bend` median residuals."""
    table = np.column_stack([x, y])
    products = _products(table, weights)
    for _ in range(2):
        # A lighter penalty here, or a large, rare and real effect would be shrunk and then taken for an outlier.
        misses = np.abs(y - x @ solve(*products, LIGHTER * penalty))
        limit = bend * np.median(misses) + 1e-9
        products = _products(table, weights * limit / np.maximum(misses, limit))
    return products


def _products(table: Array, weights: Array) -> tuple[Array, Array]:
    rooted = table * np.sqrt(weights)[:, None]
    products = rooted.T @ rooted  # of one array with itself, which takes half the work
    return products[:-1, :-1], products[:-1, -1]


def solve(gram: Array, moments: Array, penalty: Array, prior: Array | float = 0.0) -> Array:
    """argmin_b |y - Xb|^2 + sum_j penalty_j (b_j - prior_j)^2, over any leading axes."""
    system = gram + penalty[..., None] * np.eye(gram.shape[-1])
    return np.linalg.solve(system, (moments + penalty * prior)[..., None])[..., 0]
