"""One component of a site's series, split into what is known ahead and what is left to forecast.

A component is the total or one of its parts.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedcarbon.common.frequency import DAY
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.features.adjustment import Scale, adjust
from fedcarbon.features.calendar import CalendarFeatures, calendar_features
from fedcarbon.features.covariates import Covariates
from fedcarbon.features.levels import LevelShifts
from fedcarbon.features.recent import RecentFit, recent_columns
from fedcarbon.features.response import MOST_CURVED, Response, ResponseColumns
from fedcarbon.features.ridge import Refits
from fedcarbon.features.signals import carry_forward, change, spans
from fedcarbon.features.trends import Trend
from fedcarbon.job import Task
from fedcarbon.models.estimators.arima import Arima
from fedcarbon.models.hybrid.climatology import climatology
from fedcarbon.models.hybrid.stages import TOTAL
from fedcarbon.state import Array

REFITS = 24  # over a short history
SEASONS_BETWEEN_REFITS = 8  # at most, for daily and finer data
JUDGED_SHARE = 0.7  # of those refits lie within the history, where they give the errors that forecasts are judged by
MOST_ROWS = 12_000  # of the history, that the regressions are fitted on
SETTLED_SEASONS = 50  # after which the calendar's effects no longer need refitting
# What the plain forecast takes of the way back to the recent mean, and of the damped trend.
SEASONAL_SHARES, ANNUAL_SHARES = (0.6, 0.5), (0.15, 0.8)
LEAST_STEP = 1e-7
RECENT_SEASONS = 1.2, 4.0  # how long the regressions on the latest steps remember
HOLIDAY_WEIGHT = 0.2  # of a holiday in those, against an ordinary day


@dataclass(frozen=True)
class Component:
    """What is fitted once, on the training history."""

    scale: Scale
    effects: Array  # of the calendar's columns
    step: float  # the typical change of the adjusted series
    shape: Array  # of the year, at other sites
    trust: float  # in that shape, as years of the site's own
    arima: Arima | None = None


def values_of(series: SiteSeries, name: str) -> Array:
    """The values of the component `name`, with NaN in gaps."""
    return series.values.to_numpy() if name == TOTAL else series.part(name)


@dataclass(frozen=True)
class Context:
    """What all the components of one series have in common."""

    task: Task
    calendar: CalendarFeatures
    covariates: Covariates
    refits: Refits
    columns: ResponseColumns | None  # None where there is no response to refit

    @classmethod
    def of(cls, series: SiteSeries, task: Task, trained: int, holidays: tuple[str, ...], moments: Array) -> "Context":
        """For a model whose training history had `trained` steps, and the covariates' `moments` in it."""
        frequency, steps = task.frequency, len(series.values)
        known = min(trained, steps)
        calendar, covariates = calendar_features(series, task.horizon, holidays), Covariates.of(series, task, moments)
        longest = SEASONS_BETWEEN_REFITS * frequency.season if frequency.seconds <= DAY else frequency.season // 2
        interval = max(min(min(known, MOST_ROWS) // REFITS, longest), 1)
        refits = Refits.every(interval, known, int(JUDGED_SHARE * min(known // interval, REFITS)), steps)
        unsettled = frequency.season > 1 and known < SETTLED_SEASONS * frequency.season
        columns = (
            ResponseColumns.of(covariates.future, calendar, known, frequency) if task.future or unsettled else None
        )
        return cls(task, calendar, covariates, refits, columns)


class Adjusted:
    """A component on its log scale `z`, and as `x`, which is `z` less the calendar's and the covariates' effects.

    Methods take `origins` and `leads` that broadcast together, and give a change in `z` from the origin.
    """

    def __init__(self, values: Array, component: Component, context: Context) -> None:
        self.component, self.context = component, context
        frequency, steps = context.task.frequency, len(values)
        self.observed = np.isfinite(values)
        self.effect, x = adjust(component.scale.forward(values), context.calendar, component.effects)
        self.response, responded = None, np.zeros(steps)
        if context.columns is not None:
            seen = np.where(self.observed, x, np.nan)
            self.response = Response.fit(seen, context.columns, context.refits, frequency)
            responded = self.response.effect
            x = carry_forward(seen - responded)
        self.x, self.z = x, x + responded + self.effect[:steps]
        self._moved = np.maximum.accumulate(np.where(change(values) == 0, 0, np.arange(steps)))
        self.step = max(component.step, LEAST_STEP)
        self.shifts = LevelShifts.find(x, frequency)
        level, known = self.shifts.removed(x), context.refits.known
        self.years = climatology(level, context.calendar, context.task, component.shape, component.trust, known)
        anomaly = x - self.years.broad[:steps]
        # (steps, 4): how far the series lies below its moving means, from the shortest to the longest.
        self.gaps = np.column_stack([self.shifts.mean(anomaly, span) - anomaly for span in spans(frequency)])
        self.trend = Trend.of(x, frequency.per_year) if frequency.seconds > DAY else None
        self.arima = component.arima.filter(x, context.task.horizon) if component.arima else None

    def still(self, origins: Array) -> Array:
        """Whether the values had not moved at all for two seasons, as a closed plant's do, with no plan to say more."""
        task = self.context.task
        return (origins - self._moved[origins] >= 2 * task.frequency.season - 1) & (not task.future)

    @cached_property
    def recent(self) -> list[RecentFit]:
        """The regressions on the latest steps. Only daily and finer data with known-future covariates has them."""
        context, steps = self.context, len(self.z)
        calendar, frequency = context.calendar, context.task.frequency
        if not self.response or not context.task.future or frequency.seconds > DAY:
            return []
        effects, covariates = [self.effect, self.response.curves[0]], context.covariates.future[:, :MOST_CURVED]
        columns = recent_columns(calendar.day_off, effects, covariates, context.refits.known, frequency)
        weights = self.observed * np.where(calendar.on_holiday[:steps], HOLIDAY_WEIGHT, 1)
        values = self.component.scale.backward(self.z)
        return [RecentFit.of(values, weights, columns, seasons * frequency.season) for seasons in RECENT_SEASONS]

    def recent_change(self, fit: RecentFit, origins: Array, leads: Array | int, kept: Array | float) -> Array:
        """By one of the `recent` regressions, with the share `kept` of what it missed at the origin."""
        level = np.maximum(fit.level(origins, leads) + kept * fit.misses[origins], self._floor[origins])
        return self.component.scale.forward(level) - self.z[origins]

    @cached_property
    def _floor(self) -> Array:
        return np.minimum.accumulate(self.component.scale.backward(self.z)).clip(max=0)

    def calendar_change(self, origins: Array, leads: Array) -> Array:
        """What the fixed calendar effects account for."""
        return self.effect[origins + leads] - self.effect[origins]

    def known_change(self, origins: Array, leads: Array) -> Array:
        """What the calendar and the known-future covariates account for."""
        calendar = self.calendar_change(origins, leads)
        return calendar + self.response.change(origins, leads) if self.response else calendar

    def plain_change(self, origins: Array, leads: Array) -> Array:
        """The forecast that the regression corrects, and falls back on while it has few rows.

        It returns part of the way to the recent mean, and for weekly and coarser data follows a damped trend.
        """
        frequency, moved = self.context.task.frequency, self.known_change(origins, leads)
        back, onward = SEASONAL_SHARES if frequency.season > 1 else ANNUAL_SHARES
        if frequency.season > 1:
            usual = self.gaps[origins, 1] + self.years.broad[origins + leads] - self.years.broad[origins]
            moved = moved + back * (1 - np.exp(-leads / spans(frequency)[0])) * usual
        else:
            moved = moved + back * self.gaps[origins, 0]
        return moved + onward * self.trend.damped(origins, leads) if self.trend else moved
