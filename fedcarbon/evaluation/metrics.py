"""How good a backtest was. A metric that is undefined is NaN; no row is dropped to make it defined."""

from functools import partial

import numpy as np

from fedcarbon.aggregation.scores import UNIT_FREE
from fedcarbon.evaluation.forecasts import ForecastResult
from fedcarbon.state import Array, Arrays


def accuracy(actual: Array, point: Array, axis: int | None = None) -> Arrays:
    """Of point predictions, over those whose actual was observed."""
    seen, misses = np.isfinite(actual), np.abs(actual - point)
    mean = partial(_mean, seen, axis)
    constant = np.where(seen, actual, -np.inf).max(axis) == np.where(seen, actual, np.inf).min(axis)
    variance = np.where(constant, 0, mean((actual - mean(actual)) ** 2))
    return {
        "n": seen.sum(axis),
        "r2": 1 - _ratio(mean(misses**2), variance),
        "rmse": np.sqrt(mean(misses**2)),
        "mae": mean(misses),
        "mape": 100 * mean(_ratio(misses, np.abs(actual))),
    }


def measure(result: ForecastResult, by_lead: bool) -> Arrays:
    """Over the forecasts whose actual was observed: for each lead, or for all together."""
    actual, band, axis = result.actual, result.band, 0 if by_lead else None
    mean = partial(_mean, np.isfinite(actual), axis)
    misses, naive = np.abs(actual - band.point), np.abs(actual - result.naive[:, None])
    levels, above = np.array(result.levels)[:, None, None], actual - band.quantiles
    return {
        **accuracy(actual, band.point, axis),
        "mase": _ratio(mean(misses), result.seasonal_step),
        "pinball": mean(np.maximum(levels * above, (levels - 1) * above).mean(axis=0)),
        "coverage": mean((above[0] >= 0) & (above[-1] <= 0)) * (1 if len(levels) > 1 else np.nan),
        "skill": 1 - _ratio(mean(misses), mean(naive)),
        "naive_mape": 100 * mean(_ratio(naive, np.abs(actual))),
        "naive_mase": _ratio(mean(naive), result.seasonal_step),
    }


def scores(result: ForecastResult) -> dict[str, float]:
    """The unit-free metrics over all leads, and with the suffix `_1` at lead 1."""
    overall, by_lead = measure(result, by_lead=False), measure(result, by_lead=True)
    return {name: float(overall[name]) for name in UNIT_FREE} | {
        f"{name}_1": float(by_lead[name][0]) for name in UNIT_FREE
    }


def _mean(seen: Array, axis: int | None, values: Array) -> Array:
    return _ratio(np.where(seen, values, 0).sum(axis), seen.sum(axis))


def _ratio(top: Array, bottom: Array | float) -> Array:
    return top / np.where(np.asarray(bottom) == 0, np.nan, bottom)
