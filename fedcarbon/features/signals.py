"""Filters along the first axis of an array. All but `smooth` are causal."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.lapack import dtbtrs
from scipy.ndimage import uniform_filter1d

from fedcarbon.common.frequency import DAY, Frequency
from fedcarbon.state import Array


def lag(x: Array, steps: int) -> Array:
    """The first value stands in for those before it."""
    return x[np.maximum(np.arange(len(x)) - steps, 0)]


def change(x: Array) -> Array:
    return x - lag(x, 1)


def latest_seen(x: Array) -> Array:
    """For each step, the position of the latest value that is not NaN, or 0."""
    return np.maximum.accumulate(np.where(np.isnan(x), 0, np.arange(len(x))))


def carry_forward(x: Array) -> Array:
    return np.nan_to_num(x[latest_seen(x)])


def recurse(x: Array, feedback: ArrayLike) -> Array:
    """y_t = x_t + sum_i feedback_i y_(t-i), from zeros.

    As a banded triangular system, because importing `scipy.signal` for its filter takes a sixth of a `forecast`.
    """
    row = np.append(1.0, np.negative(feedback))
    bands = row[None].repeat(len(x), axis=0).T
    return dtbtrs(bands, x, uplo="L", diag="U")[0]


def moving_mean(x: Array, span: float) -> Array:
    """Exponentially weighted, with weights that sum to one from the first step on."""
    sums = recurse(np.column_stack([x, np.ones(len(x))]), 1 - 1 / span)
    return (sums[:, :-1] / sums[:, -1:]).reshape(x.shape)


def spans(frequency: Frequency) -> Array:
    """Four memories, in steps, from a moment to several seasons."""
    if frequency.seconds <= DAY:
        return np.geomspace(4, 36 * frequency.season, 4)
    return np.geomspace(2, max(20, 4 * frequency.season), 4)


def window_mean(x: Array, width: int) -> Array:
    sums = np.cumsum(np.concatenate([np.full(width, x[0]), x]))
    return (sums[width:] - sums[:-width]) / width


def mean_by_phase(x: Array, period: int, span: float) -> Array:
    """An exponentially weighted mean of x[t], x[t - period], ..., which starts from zero."""
    cycles = np.pad(x, (0, -len(x) % period)).reshape(-1, period)
    return recurse(cycles / span, 1 - 1 / span).ravel()[: len(x)]


def smooth(x: Array, width: int) -> Array:
    """Close to a Gaussian of deviation `width`, in linear time. It reads `3 * width` steps either way."""
    for _ in range(3):
        x = uniform_filter1d(x, 2 * width + 1, axis=0, mode="nearest")
    return x


def typical_step(x: Array, lag: int = 1) -> float:
    """The mean absolute change over `lag` steps, between observed values; zero if there is none."""
    steps = np.abs(x[lag:] - x[:-lag])
    return float(np.nanmean(steps)) if np.isfinite(steps).any() else 0.0
