"""Runs a forecaster over a run of origins, and turns its earlier errors into quantiles for the last of them."""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from fedcarbon.common.errors import UserError
from fedcarbon.common.frequency import DAY, Frequency
from fedcarbon.datasets.quantity import bounds
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.evaluation.covariates import predict_despite_covariates
from fedcarbon.evaluation.intervals import Errors, memory, multiples
from fedcarbon.evaluation.leap_days import with_leap_days, without_leap_days
from fedcarbon.models.base import Forecaster, Prediction
from fedcarbon.state import Array

LARGEST_CHANGE = 3  # in the expected error, from the backtest's model to the final one
DOUBT_LEVEL = 0.9  # the quantile that reaches as far as a value in doubt would take the series
COMPARED_EVERY = 11  # origins, to find that change


@dataclass(frozen=True)
class Band:
    """Point forecasts and their quantiles."""

    point: Array  # (origins, leads)
    quantiles: Array  # (levels, origins, leads)

    def moved_to(self, point: Array) -> "Band":
        """The band shifted to another point forecast. A quantile that was not negative stops at zero."""
        floor = np.where(self.quantiles < 0, -np.inf, np.minimum(point, 0))
        return Band(point, np.maximum(self.quantiles + (point - self.point), floor))


def stride(frequency: Frequency) -> int:
    """Steps between origins: about five origins a day for sub-daily data, moving round the clock."""
    steps = -(-frequency.season // 5) if frequency.seconds < DAY else 1
    while np.gcd(steps, frequency.season) > 1:
        steps += 1
    return steps


def predict(forecaster: Forecaster, series: SiteSeries, origins: Array) -> Prediction:
    """The forecaster's prediction from `origins`, with leap days and unreliable covariates allowed for."""
    prediction = predict_despite_covariates(forecaster, without_leap_days(series), origins)
    if prediction.point.shape[:-1] != origins.shape:
        raise UserError(f"the model's forecast has the shape {prediction.point.shape}; it must be (origins, leads)")
    return with_leap_days(prediction, series, origins)


def predict_with_errors(
    forecaster: Forecaster, series: SiteSeries, origins: Array, record: Errors | None = None
) -> tuple[Prediction, Errors]:
    """A prediction that ends with `origins`, and the errors from those and from the earlier ones that calibrate them.

    Args:
        record: A backtest's errors, by the second of their origin. They are truer than those of a model that has been
            fitted to those days, and are used in their place.
    """
    values, every = series.values.to_numpy(), with_past(series, origins)
    if record is not None:
        seconds = series.values.index.as_unit("s").asi8
        record = record[np.isin(record.origins, seconds[: origins[0]])]
        record = replace(record, origins=np.searchsorted(seconds, record.origins))
    last = record.origins[-1] if record is not None and len(record.origins) else None
    asked = every if last is None else np.union1d(every[every > last], every[::-COMPARED_EVERY])
    prediction = predict(forecaster, series, asked)
    errors = errors_of(values, asked, prediction.point, prediction.spread)
    if record is not None and last is not None:
        # A model fitted on a flat stretch expected no error at all, and its scaled errors mean nothing to this one.
        if not np.median(record.spreads) * LARGEST_CHANGE > np.median(errors.spreads):
            return predict_with_errors(forecaster, series, origins)
        errors = record.then(errors[errors.origins > last])
    return prediction, errors


def with_past(series: SiteSeries, origins: Array) -> Array:
    """The origins, after the earlier ones whose errors calibrate them."""
    steps = stride(series.frequency)
    earlier = origins[0] - steps * np.arange(memory(series.frequency, steps), 0, -1)
    return np.r_[earlier[earlier >= min(series.frequency.season, origins[0] // 4)], origins]


def errors_of(values: Array, origins: Array, point: Array, spread: Array) -> Errors:
    """The record of forecasts of `values`. `point` and `spread` are (origins, leads)."""
    return Errors(origins, values_ahead(values, origins, point.shape[1]) - point, spread)


def values_ahead(values: Array, origins: Array, horizon: int) -> Array:
    """(origins, leads): the values that follow each origin, and NaN past their end."""
    return np.r_[values, np.full(horizon, np.nan)][origins[:, None] + np.arange(1, horizon + 1)]


def band_of(
    series: SiteSeries, values: Array, errors: Errors, point: Array, levels: tuple[float, ...], doubt: Array
) -> Band:
    """The forecasts from the last origins of `errors`, with their quantiles, all within the quantity's bounds.

    Args:
        values: Of the series, or of the part that is forecast.
        point: (origins, leads).
        doubt: (origins,), the share by which the level would move if the values in doubt were real. The band is
            widened on that side until it holds such a level.
    """
    steps, latest = stride(series.frequency), errors[-len(point) :]
    quantiles = (
        point + multiples(errors, latest.origins, levels, memory(series.frequency, steps), steps) * latest.spreads
    )
    if doubt.any():
        reach = np.array([NormalDist().inv_cdf(level) for level in levels]) / NormalDist().inv_cdf(DOUBT_LEVEL)
        reach = reach.clip(-1, 1)[:, None, None]
        quantiles = quantiles + reach * (reach * doubt[:, None] > 0) * np.abs(doubt[:, None] * point)
    low, high = bounds(series, values, latest.origins)
    return Band(point.clip(low, high), quantiles.clip(low, high))
