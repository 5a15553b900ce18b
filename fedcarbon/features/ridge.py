"""Ridge regression with Huber's loss, fitted once or refitted as rows arrive."""

from dataclasses import dataclass

import numpy as np

from fedcarbon.state import Array

LIGHTER = 0.1
LEAST_BEND = 0.05  # of the target's size; where most rows fit exactly, the others must still count
_THINNING = 24


def normal_equations(x: Array, y: Array, weights: Array, penalty: Array, bend: float) -> tuple[Array, Array]:
    """X'WX and X'Wy under Huber's loss, by reweighting. The loss turns linear at `bend` median residuals."""
    table = np.column_stack([x, y])[None]
    (sums,) = products(table, weights[None])
    for _ in range(2):
        # A lighter penalty here, or a large, rare and real effect would be shrunk and then taken for an outlier.
        misses = np.abs(y - x @ solve(sums[:-1, :-1], sums[:-1, -1], LIGHTER * penalty))
        limit = bend * np.median(misses) + 1e-9
        (sums,) = products(table, (weights * limit / np.maximum(misses, limit))[None])
    return sums[:-1, :-1], sums[:-1, -1]


def solve(gram: Array, moments: Array, penalty: Array, prior: Array | float = 0.0) -> Array:
    """argmin_b |y - Xb|^2 + sum_j penalty_j (b_j - prior_j)^2, over any leading axes."""
    system = gram + penalty[..., None] * np.eye(gram.shape[-1])
    return np.linalg.solve(system, (moments + penalty * prior)[..., None])[..., 0]


@dataclass(frozen=True)
class Refits:
    """When a regression is refitted along a series whose first `known` steps were the model's training history."""

    known: int
    ends: Array  # the number of steps that each refit has seen; one of them is `known`

    @classmethod
    def every(cls, interval: int, known: int, earlier: int, steps: int) -> "Refits":
        """Refits `interval` steps apart, from `earlier` refits before the history's end to the last of `steps`.

        Far past the history they thin out, so that a long backtest has few of them.
        """
        ends = list(range(known - earlier * interval, known + 1, interval))
        while (end := ends[-1] + max(interval, (ends[-1] - known) // _THINNING)) <= steps:
            ends.append(end)
        return cls(known, np.array(ends))

    def latest(self, origins: Array) -> Array:
        """The latest refit that has seen nothing after each origin. Origins before the first refit get the first."""
        return (np.searchsorted(self.ends, origins + 1, side="right") - 1).clip(0)


def products(table: Array, weights: Array) -> Array:
    """T'WT as (regressions, columns, columns), for `table` (regressions, rows, columns) and `weights` by row."""
    rooted = table * np.sqrt(weights, dtype=table.dtype)[..., None]
    return (rooted.transpose(0, 2, 1) @ rooted).astype(float)  # of one array with itself, which takes half the work


def huber_weights(table: Array, usable: Array, known: int, plain: Array, penalty: Array, bend: float) -> Array:
    """Row weights that make least squares follow Huber's loss, which turns linear at `bend` median residuals.

    `table` is (regressions, rows, inputs and target); `usable` and the result are (regressions, rows). Residuals are
    those of a fit to the usable ones of the first `known` rows, whose unweighted `products` are `plain`. So no weight
    depends on a later row than its own or those.
    """
    coefficients = solve(plain[:, :-1, :-1], plain[:, :-1, -1], penalty).astype(table.dtype)
    misses = np.abs(table[..., -1] - np.einsum("knf,kf->kn", table[..., :-1], coefficients))
    ordered = np.sort(np.where(usable[:, :known], misses[:, :known], np.inf), axis=1)
    medians = np.take_along_axis(ordered, usable[:, :known].sum(axis=1, keepdims=True) // 2, axis=1)
    limit = np.clip(bend * medians, LEAST_BEND * np.sqrt(plain[:, -1:, -1] / known) + 1e-9, 1e9)
    return usable * limit / np.maximum(misses, limit)


def running_products(table: Array, weights: Array, ends: Array, half_life: float) -> Array:
    """T'WT over the rows before each of `ends`, with older rows discounted: (ends, regressions, columns, columns).

    Each row is multiplied once, so refitting at every end costs little more than one fit.
    """
    sums = np.zeros((len(ends), len(table), table.shape[-1], table.shape[-1]))
    for number, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
        discounts = 0.5 ** (np.arange(end - start)[::-1] / half_life)
        sums[number] = products(table[:, start:end], weights[:, start:end] * discounts)
        if number:
            sums[number] += 0.5 ** ((end - start) / half_life) * sums[number - 1]
    return sums
