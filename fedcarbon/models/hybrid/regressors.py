"""The inputs of one component's regression, for any origin and lead."""

from typing import Protocol

import numpy as np

from fedcarbon.common.frequency import DAY
from fedcarbon.features.signals import change, lag, latest_seen, mean_by_phase, moving_mean, spans, window_mean
from fedcarbon.features.trends import Trend, mean_move
from fedcarbon.models.hybrid.component import Adjusted
from fedcarbon.state import Array

PROFILE_SEASONS = 5  # how long the recent seasonal profile remembers
ERRATIC_MOVE = 0.08  # a typical yearly move of this size, on the log scale, is half way to erratic


class Regressors(Protocol):
    """Inputs on the component's log scale."""

    penalty: float  # of the ridge regression, in rows
    trust_in_pool: float  # the pull towards the pooled coefficients, as a multiple of the penalty
    at_origin: Array  # (steps, inputs)
    unit: Array  # (steps,): the size of a typical move, by which a row's inputs and target are divided

    def at_lead(self, origins: Array, leads: Array) -> list[Array]:
        """Further inputs, each shaped like `leads`, with which `origins` broadcast."""


def regressors_of(series: Adjusted) -> Regressors:
    """The inputs that suit the frequency of `series`."""
    if series.trend and series.context.task.frequency.season == 1:
        return TrendRegressors(series, series.trend)
    return SeasonalRegressors(series)


class TrendRegressors:
    """For annual series, which have few rows: some measures of the trend, in units of the recent typical move."""

    penalty, trust_in_pool = 30.0, 8.0

    def __init__(self, series: Adjusted, trend: Trend) -> None:
        self._series = series
        self.unit = trend.typical + 0.05 * series.step
        erratic = trend.typical / (trend.typical + ERRATIC_MOVE)
        columns = [
            trend.moves,
            change(series.x) - trend.moves,
            mean_move(trend.moves, 3),
            trend.recent,
            trend.lasting,
            # Falls carry on differently from rises, and an erratic series' trend means less than a steady one's.
            np.minimum(trend.moves, 0),
            np.minimum(trend.recent, 0),
            erratic * trend.moves,
            erratic * trend.recent,
        ]
        self.at_origin = np.column_stack([*columns, *_covariate_moves(series)])

    def at_lead(self, origins: Array, leads: Array) -> list[Array]:
        return [_arima_change(self._series, origins, leads), *_covariate_changes(self._series, origins, leads)]


class SeasonalRegressors:
    """Recent departures from the level and from the usual season, and how other years went on from here."""

    penalty, trust_in_pool = 9.0, 3.0

    def __init__(self, series: Adjusted) -> None:
        x, gaps, step, frequency = series.x, series.gaps, series.step, series.context.task.frequency
        self._series, self._season = series, frequency.season
        self.unit = np.full(len(x), step)
        periods = [self._season, 7 * self._season] if frequency.seconds < DAY else [self._season]
        self._profiles = {period: _profile(x, period, step) for period in periods if period > 1}

        memories, now = spans(frequency), np.arange(len(x))
        levels = [series.shifts.mean(x, span) - x for span in memories[1:]]
        self._level = levels[1]
        self._time_of_year = 5 * (series.years.broad - moving_mean(series.years.broad, frequency.per_year + 1))
        self._day_off = series.context.calendar.day_off.astype(int)
        kinds = [self._day_off[: len(x)] == kind for kind in (0, 1)]
        # By working days and days off: how the latest such day, and the recent ones, stood against the rest.
        self._last_alike = np.array([x[latest_seen(np.where(kind, x, np.nan))] - x for kind in kinds])
        self._recent_alike = np.array(
            [moving_mean(-levels[0] * on, memories[1]) / (moving_mean(1.0 * on, memories[1]) + 0.01) for on in kinds]
        )
        columns = [
            lag(x, 1) - x,
            lag(x, 2) - x,
            change(x).clip(-1.5 * step, 1.5 * step),
            window_mean(x, max(self._season, 3)) - x,
            gaps,
            # How long a departure lasts depends on the time of year, and on the kind of day that it came on.
            *(gaps[:, :2] * factor[: len(x), None] for factor in (self._time_of_year, self._day_off)),
            self._recent_alike[self._day_off[now], now],
            *levels,
            *(self._profile_at(period, now, lead) for period in self._profiles for lead in (0, -1)),
            *_covariate_moves(series),
            *(series.recent_change(fit, now, 0, 0) for fit in series.recent),
        ]
        self.at_origin = np.column_stack(columns)
        if series.response and series.context.task.future:
            # How much of the response's recent moves the series has really made: none, say, while heating is off.
            moves, span = change(series.response.effect), 2 * self._season
            floor = 0.1 * np.mean(moves[: series.context.refits.known] ** 2) + 1e-12
            self._gain = (moving_mean(moves * change(x), span) / (moving_mean(moves**2, span) + floor)).clip(-1, 1)

    def common_inputs(self, origins: Array, leads: Array) -> list[Array]:
        """The inputs for each lead that the network and the trees are given too."""
        series, now, then = self._series, origins, origins + leads
        years, day_off, gap = series.years, self._day_off, series.gaps[origins, 1]
        calendar, season_ago = series.calendar_change(origins, leads), (now - (-leads % self._season)).clip(0)
        return [
            calendar,
            _arima_change(series, origins, leads),
            *(sums[then] - sums[now] for sums in (years.broad, years.fine, years.smooth, years.month_steps)),
            # Calendar effects are larger at some levels and times of year than at others.
            5 * calendar * self._level[now],
            5 * calendar * gap,
            (day_off[then] - day_off[now]) * np.cos(series.context.calendar.year_angle)[now] * series.step,
            (self._time_of_year[then] - self._time_of_year[now]) * gap,
            day_off[then] * gap,
            self._last_alike[day_off[then], now],
            self._recent_alike[day_off[then], now],
            series.x[season_ago] - series.x[now],
            *(self._profile_at(period, now, leads) for period in self._profiles),
            *_covariate_changes(series, origins, leads),
        ]

    def at_lead(self, origins: Array, leads: Array) -> list[Array]:
        series, now, columns = self._series, origins, self.common_inputs(origins, leads)
        if series.response and series.context.task.future:
            # The response is stronger or weaker than usual as the series has lately been higher or lower.
            response, gap, far = series.response.change(now, leads), series.gaps[now, 1], series.gaps[now, 3]
            season_ago = (now - (-leads % self._season)).clip(0)
            moved = np.tanh(np.abs(response) / series.step / 4)
            columns += [response, np.abs(response), response * self._gain[now]]
            columns += [series.response.change(origins, season_ago - origins), moved * gap, moved * far]
            columns += [response * np.tanh(departure / series.step / 4) for departure in (gap, far)]
            known = series.known_change(now, leads)
            columns += [series.recent_change(fit, now, leads, 1) - known for fit in series.recent]
        return columns

    def _profile_at(self, period: int, origins: Array, leads: Array | int) -> Array:
        return self._profiles[period][(origins - (-(leads + period // 2) % period)).clip(0)]


def _arima_change(series: Adjusted, origins: Array, leads: Array) -> Array:
    return series.arima.change(origins, leads) if series.arima else np.zeros(leads.shape)


def _covariate_moves(series: Adjusted) -> list[Array]:
    """Each covariate's latest change, and its departure from its recent mean."""
    covariates, span = series.context.covariates, spans(series.context.task.frequency)[1]
    drivers = series.step * np.hstack([covariates.past, covariates.future[: len(series.x)]]).T
    return [*map(change, drivers), *(driver - moving_mean(driver, span) for driver in drivers)]


def _covariate_changes(series: Adjusted, origins: Array, leads: Array) -> list[Array]:
    return [series.step * (one[origins + leads] - one[origins]) for one in series.context.covariates.future.T]


def _profile(x: Array, period: int, step: float) -> Array:
    """What the fixed effects have lately missed. The mean is centred, so entry t is for step t - period // 2."""
    departure = lag(x, period // 2) - window_mean(x, period)
    limit = step * np.sqrt(period) * 0.8
    return mean_by_phase(departure.clip(-limit, limit), period, PROFILE_SEASONS)
