"""Filters along the first axis of an array. All but `smooth` are causal."""

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import lfilter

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


def moving_mean(x: Array, span: float) -> Array:
    """Exponentially weighted, with weights that sum to one from the first step on."""
    keep = 1 - 1 / span
    return lfilter([1.0], [1.0, -keep], x) / lfilter([1.0], [1.0, -keep], np.ones(len(x)))


def window_mean(x: Array, width: int) -> Array:
    sums = np.cumsum(np.concatenate([np.full(width, x[0]), x]))
    return (sums[width:] - sums[:-width]) / width


def mean_by_phase(x: Array, period: int, span: float) -> Array:
    """An exponentially weighted mean of x[t], x[t - period], ..., which starts from zero."""
    cycles = np.pad(x, (0, -len(x) % period)).reshape(-1, period)
    return lfilter([1 / span], [1.0, 1 / span - 1], cycles, axis=0).ravel()[: len(x)]


def smooth(x: Array, width: int) -> Array:
    """Close to a Gaussian of deviation `width`, in linear time. It reads `3 * width` steps either way."""
    for _ in range(3):
        x = uniform_filter1d(x, 2 * width + 1, axis=0, mode="nearest")
    return x


def typical_step(x: Array, lag: int = 1) -> float:
    """The mean absolute change over `lag` steps, between observed values; zero if there is none."""
    steps = np.abs(x[lag:] - x[:-lag])
    return float(np.nanmean(steps)) if np.isfinite(steps).any() else 0.0
