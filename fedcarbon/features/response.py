"""How a series responds to its known-future covariates and its calendar, refitted as data arrives.

Heating starts below one temperature and cooling above another, buildings answer with a delay, and both depend on the
hour and the kind of day. So each covariate enters through hinge functions of its value and of its moving means, some
multiplied by the day off and the time of day (after Hong, Pinson and Fan, 2014).
"""

from dataclasses import dataclass

import numpy as np

from fedcarbon.common.frequency import DAY, Frequency
from fedcarbon.features import ridge
from fedcarbon.features.adjustment import PERSISTENCE
from fedcarbon.features.calendar import CalendarFeatures
from fedcarbon.features.signals import lag, moving_mean
from fedcarbon.state import Array

HINGES = 0.2, 0.4, 0.6, 0.8  # quantiles of the covariate
DELAY_HOURS, DELAY_STEPS = [4, 24, 72], [2.5, 8.0]  # spans of the moving means, for sub-daily and for other data
PENALTY, CALENDAR_PENALTY = 0.2, 5.0
CURVE_ROWS = 300  # with this many rows the covariates' penalty is doubled, and with a third of it they are not curved
HALF_LIFE_YEARS = 1.0
MOST_CURVED = 4  # covariates; with more, each enters as a straight line
LEVEL_SPAN = 100  # steps, or four times as many below daily data, over which the level may drift


@dataclass(frozen=True)
class Response:
    """A fitted response, on the scale of the series."""

    curves: Array  # (refits, steps + horizon): each refit's response at every step
    effect: Array  # (steps,): the response as it was estimated at the time, without jumps at the refits
    refits: ridge.Refits

    @classmethod
    def fit(cls, adjusted: Array, columns: "ResponseColumns", refits: ridge.Refits, frequency: Frequency) -> "Response":
        """`adjusted` is the series less its fixed calendar effects, with NaN in gaps."""
        steps = len(adjusted)
        usable = np.isfinite(adjusted - lag(adjusted, 1)) & (np.arange(steps) > 0)
        table = np.column_stack([columns.values[:steps], adjusted])
        # Quasi-differences whiten the errors, and taking out a slow mean leaves the level free to drift.
        table = np.where(usable[:, None], table - PERSISTENCE * lag(table, 1), 0)
        span = LEVEL_SPAN * (4 if frequency.seconds < DAY else 1)
        table -= moving_mean(table, span) / (moving_mean(1.0 * usable, span)[:, None] + 1e-9)
        plain = ridge.products(table[None, : refits.known], usable[None, : refits.known])
        weights = ridge.huber_weights(table[None], usable[None], refits.known, plain, columns.penalty, bend=2)
        half_life = max(HALF_LIFE_YEARS * frequency.per_year, 60)
        products = ridge.running_products(table[None], weights, refits.ends, half_life)[:, 0]
        curves = ridge.solve(products[:, :-1, :-1], products[:, :-1, -1], columns.penalty) @ columns.values.T

        recent = (refits.ends[1:, None] - 1 - np.arange(2 * frequency.season)).clip(0)
        jumps = np.take_along_axis(np.diff(curves, axis=0), recent, axis=1).mean(axis=1)
        latest = refits.latest(np.arange(steps))
        return cls(curves, curves[latest, np.arange(steps)] - np.r_[0, jumps.cumsum()][latest], refits)

    def change(self, origins: Array, leads: Array) -> Array:
        """From `origins` to `leads` later, as estimated at the origin. The two arrays broadcast."""
        latest = self.refits.latest(origins)
        return self.curves[latest, origins + leads] - self.curves[latest, origins]


@dataclass(frozen=True)
class ResponseColumns:
    """The inputs of a response, which all the components of a series share."""

    values: Array  # (steps + horizon, columns)
    penalty: Array  # (columns,)

    @classmethod
    def of(cls, future: Array, calendar: CalendarFeatures, known: int, frequency: Frequency) -> "ResponseColumns":
        """From standardised covariates (steps + horizon, covariates), with hinges placed by the first `known` steps."""
        curved = future.shape[1] <= MOST_CURVED and known >= CURVE_ROWS / 3
        columns = [_curves(covariate, calendar, known, frequency) for covariate in future.T] if curved else [future]
        values = np.hstack([calendar.common, *columns])
        of_calendar = np.arange(values.shape[1]) < calendar.common.shape[1]
        return cls(values, np.where(of_calendar, CALENDAR_PENALTY, PENALTY * (1 + curved * CURVE_ROWS / known)))


def _curves(covariate: Array, calendar: CalendarFeatures, known: int, frequency: Frequency) -> Array:
    corners = np.quantile(covariate[:known], HINGES)
    middle = corners.mean()

    def hinges(values: Array) -> Array:
        outwards = np.where(corners > middle, 1, -1)
        return np.column_stack([values, np.maximum(outwards * (values[:, None] - corners), 0)])

    def sides(values: Array) -> Array:
        return np.maximum((values[:, None] - middle) * (1, -1), 0)

    factors, varying, delays = [calendar.day_off - calendar.day_off[:known].mean()], [covariate], DELAY_STEPS
    if frequency.seconds < DAY:
        delays = [max(hours * 3600 / frequency.seconds, 1.5) for hours in DELAY_HOURS]
        factors += list(calendar.basics[:, -4:].T)  # two harmonics of the time of day
        varying = [moving_mean(covariate, max(delays[0] / 2, 1)), moving_mean(covariate, delays[1])]
    delayed = [hinges(moving_mean(covariate, span)) for span in delays]
    return np.hstack([hinges(covariate), *delayed, *(sides(one) * by[:, None] for one in varying for by in factors)])
