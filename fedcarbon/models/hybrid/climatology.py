"""How a series moved at this time of other years.

Everything is in increments, so that years at different levels can be averaged and a year may join at any step.
"""

import math
from dataclasses import dataclass

import numpy as np

from fedcarbon.common.frequency import DAY, Frequency
from fedcarbon.features import ridge
from fedcarbon.features.calendar import HARMONICS, CalendarFeatures
from fedcarbon.features.signals import change, smooth, window_mean
from fedcarbon.state import Array

YEARS = 6  # either way
FADE = 0.75  # the weight of a year against that of the next nearer one
WIDTH_DAYS = 7, 2, 20  # of the main curve, and of a finer and a smoother one
SHAPE_SIZE = 2 * HARMONICS + 12


@dataclass(frozen=True)
class Climatology:
    """Running sums over the calendar's steps: only differences between two steps mean anything."""

    broad: Array
    fine: Array  # less the broad curve
    smooth: Array  # the same
    month_steps: Array  # inventories scaled to monthly statistics jump on the first of the month


def applies(frequency: Frequency) -> bool:
    """For monthly and coarser data, the year is the season itself."""
    return frequency.unit != "month"


def shape(adjusted: Array, calendar: CalendarFeatures) -> Array:
    """A site's mean year, coarse enough to share: harmonics of its increments, then its step into each month."""
    steps, seen = change(adjusted), slice(len(adjusted))
    columns = calendar.year_harmonics[seen]
    curve = ridge.solve(columns.T @ columns, columns.T @ steps, np.ones(2 * HARMONICS))
    starts = calendar.month_start[seen]
    months = calendar.month[seen][starts] % 12
    return np.r_[curve, np.bincount(months, steps[starts], 12) / np.maximum(np.bincount(months, minlength=12), 1)]


def climatology(
    adjusted: Array,
    calendar: CalendarFeatures,
    frequency: Frequency,
    horizon: int,
    prior: Array,
    trust: float,
    training: bool,
) -> Climatology:
    """The mean over earlier years, with a `prior` shape that counts as `trust` years.

    In `training`, later years of the history count too. A step's own year never does, so the model learns how far
    other years can be trusted.
    """
    steps = len(calendar.month)
    if not applies(frequency):
        return Climatology(*np.zeros((4, steps)))
    widths = [round(days * DAY / frequency.seconds) for days in WIDTH_DAYS]
    nearest = math.ceil((horizon + 3 * max(widths) + 1) / frequency.per_year)  # whose window ends before the origin
    years = [year for year in range(-YEARS, YEARS * training + 1) if year <= -nearest or year > 0]

    def mean(increments: Array, per_year: float, fallback: Array) -> Array:
        total, count = trust * fallback, np.full(len(fallback), trust)
        for year in years:
            shift, weight = round(year * per_year), FADE ** (abs(year) - 1)
            first, stop = max(1 - shift, 0), min(len(increments) - shift, len(fallback))
            if first < stop:
                total[first:stop] += weight * increments[first + shift : stop + shift]
                count[first:stop] += weight
        return total / count

    expected = (calendar.year_harmonics * prior[:-12]).sum(axis=1)
    broad, fine, smoothest = (mean(change(smooth(adjusted, width)), frequency.per_year, expected) for width in widths)
    trend = window_mean(np.r_[0, broad], round(frequency.per_year))[1:]  # which is no part of the season
    starts = np.flatnonzero(calendar.month_start)
    past = starts[starts < len(adjusted)]
    jumps = np.zeros(steps)
    jumps[starts] = mean(change(adjusted)[past], 12, prior[-12:][calendar.month[starts] % 12])
    return Climatology(*np.cumsum([broad - trend, fine - broad, smoothest - broad, jumps], axis=1))
