"""A leap day adds to a month or a quarter. Models see them without it, and their forecasts get it back."""

from dataclasses import replace

import numpy as np

from fedcarbon.common.frequency import DAY
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.evaluation.periods import Steps
from fedcarbon.models.base import Prediction
from fedcarbon.state import Array


def without_leap_days(series: SiteSeries) -> SiteSeries:
    """The series as if every February had 28 days, from the time that its values are seen to follow months' lengths."""
    if not _applies(series):
        return series
    growth, follows = _leap_growth(series, 0)
    factors = np.where(follows, growth, 1)
    return replace(series, values=series.values / factors, parts=series.parts.div(factors, axis=0))


def with_leap_days(prediction: Prediction, series: SiteSeries, origins: Array) -> Prediction:
    """Puts the leap days back into a prediction that was made from `without_leap_days(series)`."""
    if not _applies(series):
        return prediction
    horizon = prediction.point.shape[1]
    growth, follows = _leap_growth(series, horizon)
    factors = np.where(follows[origins, None], growth[origins[:, None] + np.arange(1, horizon + 1)], 1)
    parts = {name: part * factors for name, part in prediction.parts.items()}
    return replace(prediction, point=prediction.point * factors, parts=parts)


def _applies(series: SiteSeries) -> bool:
    frequency = series.frequency
    return frequency.unit == "month" and frequency.per_year > 1 and series.rules.quantity != "rate"


def _leap_growth(series: SiteSeries, extra: int) -> tuple[Array, Array]:
    """The factor by which a leap day lengthens each step; and whether the values up to each step follow its length.

    That is so if log value, regressed on log days in second differences, has a slope above a half. Daily averages
    that come without a unit have a slope of zero.
    """
    steps = Steps.of(series, extra)
    days = (steps.stops - steps.starts) / DAY
    first, last = (edge.astype("datetime64[s]") for edge in (steps.starts, steps.stops))
    month, length = first.astype("datetime64[M]"), last.astype("datetime64[M]") - first.astype("datetime64[M]")
    usual = (month.astype(int) % 12).astype("datetime64[M]")  # the same months in 1970, which had no leap day
    usual_days = ((usual + length).astype("datetime64[D]") - usual.astype("datetime64[D]")).astype(float)
    values = series.values.to_numpy()
    bends = np.diff(np.log(np.where(values > 0, values, np.nan)), 2, prepend=[np.nan] * 2)
    lengths = np.diff(np.log(days[: len(values)]), 2, prepend=[np.nan] * 2)
    follows = np.nancumsum((bends - lengths / 2) * lengths) > 0
    return days / usual_days, follows
