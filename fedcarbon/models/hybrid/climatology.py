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
from fedcarbon.job import Task
from fedcarbon.state import Array

YEARS = 6  # either way
FADE = 0.75  # the weight of a year against that of the next nearer one
WIDTH_DAYS = 7, 2, 20  # of the main curve, and of a finer and a smoother one
SHARED_WIDTH_DAYS = 3  # of the curve from which the shared shape is taken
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


def shape(adjusted: Array, calendar: CalendarFeatures, frequency: Frequency) -> Array:
    """What a site's years have in common, coarse enough to share: harmonics of the increments, then month steps.

    It needs two whole years. Only what recurs is kept, so an outage in one year does not show.
    """
    if not applies(frequency):
        return np.zeros(SHAPE_SIZE)
    year, count = round(frequency.per_year), int(len(adjusted) / frequency.per_year + 0.01)
    increments = change(smooth(adjusted, round(SHARED_WIDTH_DAYS * DAY / frequency.seconds)))
    ends = len(adjusted) - np.round(frequency.per_year * np.arange(count)).astype(int)
    steps = (ends[:, None] - np.arange(year, 0, -1)).clip(0)
    columns = calendar.year_harmonics[steps[0]]
    recurring = _recurring(increments[steps])
    curve = ridge.solve(columns.T @ columns, columns.T @ (recurring - recurring.mean()), np.ones(2 * HARMONICS))
    starts = np.flatnonzero(calendar.month_start[: len(adjusted)])
    jumps = [change(adjusted)[starts[calendar.month[starts] % 12 == month]] for month in range(12)]
    return np.r_[curve, [_recurring(one) for one in jumps]]


def _recurring(years: Array) -> Array:
    """The median over the first axis. Zero breaks the tie of an even count, so that no one year can decide it."""
    return np.median(years if len(years) % 2 else np.concatenate([years, np.zeros((1, *years.shape[1:]))]), axis=0)


def climatology(
    x: Array, calendar: CalendarFeatures, task: Task, prior: Array, trust: float, known: int
) -> Climatology:
    """The mean over other years, with a `prior` shape that counts as `trust` years.

    Later years count only within the first `known` steps, which are the training history. A step's own year never
    does, so the regression learns how far other years can be trusted.
    """
    frequency, steps = task.frequency, len(calendar.month)
    if not applies(frequency):
        return Climatology(*np.zeros((4, steps)))
    widths = [round(days * DAY / frequency.seconds) for days in WIDTH_DAYS]
    # The nearest earlier year whose smoothing window ends before the origin.
    nearest = math.ceil((task.horizon + 3 * max(widths) + 1) / frequency.per_year)
    years = [year for year in range(-YEARS, YEARS + 1) if year <= -nearest or year > 0]

    def mean(increments: Array, in_history: Array, per_year: float, fallback: Array) -> Array:
        total, count = trust * fallback, np.full(len(fallback), trust)
        for year in years:
            source = in_history if year > 0 else increments
            shift, weight = round(year * per_year), FADE ** (abs(year) - 1)
            first, stop = max(1 - shift, 0), min(len(source) - shift, len(fallback))
            if first < stop:
                total[first:stop] += weight * source[first + shift : stop + shift]
                count[first:stop] += weight
        return total / count

    expected = calendar.year_harmonics @ prior[:-12]
    curves = []
    for width in widths:
        increments = change(smooth(x, width))
        in_history = increments if known == len(x) else change(smooth(x[:known], width))
        curves.append(mean(increments, in_history, frequency.per_year, expected))
    broad, fine, smoothest = curves
    trend = window_mean(np.r_[0, broad], round(frequency.per_year))[1:]  # which is no part of the season
    starts = np.flatnonzero(calendar.month_start)
    moves, jumps = change(x), np.zeros(steps)
    usual = prior[-12:][calendar.month[starts] % 12]
    jumps[starts] = mean(moves[starts[starts < len(x)]], moves[starts[starts < known]], 12, usual)
    return Climatology(*np.cumsum([broad - trend, fine - broad, smoothest - broad, jumps], axis=1))
