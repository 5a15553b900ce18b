"""The inputs of one component's regression, for any origin and lead. A component is the total or one of its parts."""

from dataclasses import dataclass

import numpy as np

from fedcarbon.common.frequency import DAY
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.features.adjustment import Scale, adjust
from fedcarbon.features.calendar import CalendarFeatures
from fedcarbon.features.covariates import Covariates
from fedcarbon.features.signals import change, lag, latest_seen, mean_by_phase, moving_mean, spans, window_mean
from fedcarbon.job import Task
from fedcarbon.models.estimators.arima import Arima
from fedcarbon.models.hybrid.climatology import climatology
from fedcarbon.models.hybrid.stages import TOTAL
from fedcarbon.state import Array

PROFILE_SEASONS = 5  # how long the recent seasonal profile remembers


@dataclass(frozen=True)
class Component:
    """What is fitted before the regression itself."""

    scale: Scale
    effects: Array
    step: float  # the typical change of the adjusted series
    shape: Array  # of the year, at sites with the same calendar
    trust: float  # in that shape, as years of the site's own
    arima: Arima | None = None


def values_of(series: SiteSeries, name: str) -> Array:
    return series.values.to_numpy() if name == TOTAL else series.part(name)


class Regressors:
    def __init__(
        self,
        values: Array,
        component: Component,
        calendar: CalendarFeatures,
        covariates: Covariates,
        task: Task,
        training: bool,
    ) -> None:
        frequency, step = task.frequency, component.step
        self.component, self._calendar, self._season = component, calendar, frequency.season
        self.observed = np.isfinite(values)
        self.effect, x = adjust(component.scale.forward(values), calendar, component.effects)
        self.adjusted = x
        self.z = x + self.effect[: len(x)]
        self.arima = component.arima.filter(x, task.horizon) if component.arima else None
        self._years = climatology(x, calendar, frequency, task.horizon, component.shape, component.trust, training)
        self._future = step * covariates.future
        periods = [self._season, 7 * self._season] if frequency.seconds < DAY else [self._season]
        self._profiles = {period: _profile(x, period, step) for period in periods if period > 1}

        memories, now = spans(frequency), np.arange(len(x))
        anomaly = x - self._years.broad[: len(x)]
        self.gaps = np.column_stack([moving_mean(anomaly, span) - anomaly for span in memories])
        self._level = moving_mean(x, memories[2]) - x
        self._time_of_year = 5 * (self._years.broad - moving_mean(self._years.broad, frequency.per_year + 1))
        self._day_off = calendar.day_off.astype(int)
        kinds = [self._day_off[: len(x)] == kind for kind in (0, 1)]
        # By working days and days off: how the latest such day, and the recent ones, stood against the rest.
        self._last_alike = np.array([x[latest_seen(np.where(kind, x, np.nan))] - x for kind in kinds])
        recent = x - moving_mean(x, memories[1])
        self._recent_alike = np.array(
            [moving_mean(recent * kind, memories[1]) / (moving_mean(1.0 * kind, memories[1]) + 0.01) for kind in kinds]
        )
        drivers = step * np.hstack([covariates.past, covariates.future[: len(x)]]).T
        self.at_origin = np.column_stack(
            [
                lag(x, 1) - x,
                lag(x, 2) - x,
                change(x).clip(-1.5 * step, 1.5 * step),
                window_mean(x, max(self._season, 3)) - x,
                self.gaps,
                # How long a departure lasts depends on the time of year, and on the kind of day that it came on.
                *(self.gaps[:, :2] * factor[: len(x), None] for factor in (self._time_of_year, self._day_off)),
                self._recent_alike[self._day_off[now], now],
                *(moving_mean(x, span) - x for span in memories[1:]),
                *(self._profile_at(period, now, lead) for period in self._profiles for lead in (0, -1)),
                *(change(driver) for driver in drivers),
                *(driver - moving_mean(driver, memories[1]) for driver in drivers),
            ]
        )

    def calendar_change(self, origins: Array, leads: Array) -> Array:
        return self.effect[origins[:, None] + leads] - self.effect[origins, None]

    def at_lead(self, origins: Array, leads: Array) -> Array:
        """(n, k, inputs), for `origins` (n,) and `leads` (n, k)."""
        now = origins[:, None]
        then = now + leads
        years, day_off = self._years, self._day_off
        calendar = self.calendar_change(origins, leads)
        columns = [
            calendar,
            self.arima.change(origins, leads) if self.arima else np.zeros(leads.shape),
            *(sums[then] - sums[now] for sums in (years.broad, years.fine, years.smooth, years.month_steps)),
            # Calendar effects are larger at some levels and times of year than at others.
            5 * calendar * self._level[now],
            5 * calendar * self.gaps[now, 1],
            (day_off[then] - day_off[now]) * np.cos(self._calendar.year_angle[now]) * self.component.step,
            (self._time_of_year[then] - self._time_of_year[now]) * self.gaps[now, 1],
            day_off[then] * self.gaps[now, 1],
            self._last_alike[day_off[then], now],
            self._recent_alike[day_off[then], now],
            self.adjusted[(now - (-leads % self._season)).clip(0)] - self.adjusted[now],
            *(self._profile_at(period, now, leads) for period in self._profiles),
            *(driver[then] - driver[now] for driver in self._future.T),
        ]
        return np.stack(columns, axis=-1)

    def _profile_at(self, period: int, origins: Array, leads: Array | int) -> Array:
        return self._profiles[period][(origins - (-(leads + period // 2) % period)).clip(0)]


def _profile(x: Array, period: int, step: float) -> Array:
    """What the fixed effects have lately missed. The mean is centred, so entry t is for step t - period // 2."""
    departure = lag(x, period // 2) - window_mean(x, period)
    limit = step * np.sqrt(period) * 0.8
    return mean_by_phase(departure.clip(-limit, limit), period, PROFILE_SEASONS)
