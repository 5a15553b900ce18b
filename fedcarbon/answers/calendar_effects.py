"""What the calendar alone does to the difference between two periods, going by the site's own past.

The site's daily changes are regressed on the changes in its calendar's columns. Changes are used since weather and
trends move slowly, and would otherwise pass for the effect of a feast. An effect that the past cannot tell from noise
is shrunk towards zero, by the factor max(0, 1 - (standard error / effect)^2).
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from fedcarbon.answers.timeline import Timeline
from fedcarbon.common.frequency import DAILY, DAY
from fedcarbon.features.calendar import WEEKDAYS, calendar_features, harmonics, holiday_names
from fedcarbon.state import Array

SEASON, HOLIDAYS = "Season", "Holidays"
YEARS = 3  # of history that are learned from
LEAST_DAYS = 28
HARMONICS = 2  # of the year, once there are two years to learn them from


def calendar_effects(timeline: Timeline, now: Array, then: Array) -> dict[str, float]:
    """The part of the difference between two weighted sums that is due to the season, and that due to holidays.

    Args:
        now: (steps + leads,), the weights of the later sum, like `then` for the earlier, which lies in the history.

    Returns:
        `SEASON`: the number of steps, the mix of weekdays and the time of year. `HOLIDAYS`: public holidays, the days
        around them and the lunar new year; only for daily and finer data. Annual data has neither.
    """
    frequency = timeline.series.frequency
    if frequency.per_year <= 1:
        return {}
    effects = {SEASON: timeline.past_sum(then) / (then.sum() or 1) * (now.sum() - then.sum())}
    if frequency.seconds > DAY:
        return effects
    day = ((timeline.steps.starts // DAY) - (timeline.steps.starts[0] // DAY)).astype(int)
    values = pd.Series(timeline.history).groupby(day[: len(timeline.history)]).mean().to_numpy()
    season, holidays = _columns(timeline, len(values), day[-1] + 1 - len(values))
    columns = np.hstack([season, holidays])
    x, y = _changes(columns, values)
    if len(y) < LEAST_DAYS:
        return effects
    inverse = np.linalg.pinv(x.T @ x, hermitian=True, rtol=1e-10)
    coefficients = inverse @ x.T @ y
    variance = np.sum((y - x @ coefficients) ** 2) / max(len(y) - x.shape[1], 1)
    # The number of steps has been counted already, so the earlier sum is scaled to the later one's length.
    contrast = (now - then * now.sum() / (then.sum() or 1)) @ columns[day]
    is_season = np.arange(columns.shape[1]) < season.shape[1]
    for name, own in (SEASON, contrast * is_season), (HOLIDAYS, contrast * ~is_season):
        effect, noise = own @ coefficients, variance * own @ inverse @ own
        effects[name] = effects.get(name, 0.0) + (effect - noise / effect if effect**2 > max(noise, 0) else 0.0)
    return effects


def _columns(timeline: Timeline, days: int, extra: int) -> tuple[Array, Array]:
    """The calendar's daily columns for the season and for the holidays, each as (days + extra, columns)."""
    series = timeline.series
    if series.frequency != DAILY:
        index = pd.date_range(series.values.index[0].tz_localize(None).normalize(), periods=days)
        series = replace(series, frequency=DAILY, values=pd.Series(np.nan, index))
    calendar = calendar_features(series, extra, holiday_names(series))
    weekdays, holidays = np.hsplit(calendar.common, [WEEKDAYS])
    return np.hstack([weekdays, harmonics(calendar.year_angle, HARMONICS if days >= 2 * 365 else 0)]), holidays


def _changes(columns: Array, values: Array) -> tuple[Array, Array]:
    """The changes in the columns and in the values from each known day to the next, over the last `YEARS`."""
    known = np.flatnonzero(np.isfinite(values))
    known = known[known >= len(values) - YEARS * 365]
    return np.diff(columns[known], axis=0), np.diff(values[known])
