"""A site's statistical forecast, and the unit-free inputs that the network and the trees take from it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fedcarbon.common.frequency import DAY
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.features.adjustment import is_mature
from fedcarbon.features.calendar import WEEKDAYS, harmonics
from fedcarbon.features.signals import carry_forward, change, lag, moving_mean
from fedcarbon.job import Task
from fedcarbon.models.estimators.garch import Garch
from fedcarbon.models.hybrid.combination import Combination
from fedcarbon.models.hybrid.component import Component, Context, values_of
from fedcarbon.models.hybrid.dynamics import between_knots, knots
from fedcarbon.models.hybrid.members import Members
from fedcarbon.models.hybrid.regressors import SeasonalRegressors
from fedcarbon.models.hybrid.stages import TOTAL
from fedcarbon.state import Array, Arrays

LARGEST_INPUT = 8.0
RECENT_MOVE_POWER = 0.4


@dataclass
class StatisticalFit:
    """What is fitted once on a site's history, stage by stage. The regressions are refitted from the series itself."""

    steps: int  # in the history
    holidays: tuple[str, ...]
    moments: Array  # of the covariates
    components: dict[str, Component]  # from the site's own data alone
    garch: Garch
    errors: Array  # the mean absolute error by lead, on the total's log scale
    volatility: Array | None = None  # (leads, conditions): how the error grows with each of `conditions`
    shared: dict[str, Component] = field(default_factory=dict)  # those fitted again with the other sites' calendar
    pooled: Arrays | None = None  # coefficients by component, (knots, inputs). None in a fit of the first release

    def context(self, series: SiteSeries, task: Task) -> Context:
        return Context.of(series, task, self.steps, self.holidays, self.moments)


@dataclass(frozen=True)
class Forecasts:
    """Arrays of (origins, leads), on the total's log scale unless they are `moves`."""

    z: Array
    alone: Array  # the same without anything from other sites
    scale: Array  # the expected absolute error
    moves: Arrays  # by component, in the site's unit
    conditions: Array  # (origins, leads, conditions) that bear on the size of the error


class Statistical:
    """A fit applied to a series. Methods take `origins` (n,) and `leads` (n, k)."""

    def __init__(self, fit: StatisticalFit, series: SiteSeries, task: Task) -> None:
        self._fit, self._task, self._series = fit, task, series
        self._context = fit.context(series, task)
        self._members = Members(series, self._context, fit.components, fit.shared, fit.pooled or {})
        self.total = self._members.total.series
        start = self._context.refits.ends[0]
        misses, leads = self._members.past_misses(start), knots(task.horizon)
        priors = np.array(list(self._members.priors.values()))
        # Alone, the site's own regression stands in for the shared one, which is the first member.
        own = Combination.of(misses[[1, *range(1, len(priors))]], leads, start, task.frequency)
        self._together = self._alone = own, np.r_[0, priors[:2].sum(), priors[2:]]
        if self._members.uses_others:
            self._together = Combination.of(misses, leads, start, task.frequency), priors
        arima, x = self.total.component.arima, self.total.x
        self.residuals = np.where(self.total.observed, arima.residuals(x) if arima else change(x), np.nan)

    def forecast(self, origins: Array, leads: Array) -> Forecasts:
        """The combination of the members, and the error to expect of it."""
        fit, now = self._fit, origins[:, None]
        members, (shared, own) = self._members.forecast(now, leads)
        weights, alone = (self._weights(origins, leads, *one) for one in (self._together, self._alone))
        members = np.where(self.total.still(now), self.total.z[now], members)
        share = (weights[0] + 1e-12) / (weights[0] + weights[1] + 1e-9)
        moves = {name: share * shared[name] + (1 - share) * own[name] for name in own}
        size = fit.errors[leads - 1]
        if self._task.frequency.season == 1:  # too few years for GARCH, so the recent typical move stands in
            size = size * (self._members.total.regressors.unit[now] / self.total.step) ** RECENT_MOVE_POWER
        z = (weights * members).sum(axis=0)
        conditions = self._conditions(origins, leads, z, np.abs(members - z).mean(axis=0))
        if fit.volatility is not None:
            known = fit.volatility.shape[1]  # a fit of the first release has fewer
            growth = np.einsum("nkc,nkc->nk", conditions[..., :known], fit.volatility[leads - 1])
            size = size * (1 + growth).clip(0.3, 4)
        return Forecasts(z, (alone * members).sum(axis=0), size, moves, conditions)

    def parts(self, origins: Array, forecasts: Forecasts) -> Arrays:
        """Each part's forecast in the site's unit. A part too small to be modelled is carried forward."""
        latest = {name: carry_forward(values_of(self._series, name))[origins, None] for name in self._series.parts}
        return {name: values + forecasts.moves.get(name, 0 * forecasts.z) for name, values in latest.items()}

    def reliance(self, origin: int) -> dict[str, float]:
        """Each member's weight at `origin`, as a mean over the knots."""
        combination, priors = self._together
        weights = combination.weights(np.array([origin]), priors)[0].mean(axis=0)
        return dict(zip(self._members.priors, weights.tolist(), strict=True))

    def actual(self, origins: Array, leads: Array) -> Array:
        """On the total's log scale; NaN in gaps and past the end."""
        seen = np.where(self.total.observed, self.total.z, np.nan)
        return np.r_[seen, np.full(self._task.horizon, np.nan)][origins[:, None] + leads]

    def inputs(self, origins: Array, leads: Array, forecasts: Forecasts) -> Array:
        """(n, k, inputs): what the network and the trees know of each lead, given the `forecasts` for it."""
        fit, total, calendar, now = self._fit, self.total, self._context.calendar, origins[:, None]
        then, top, size = now + leads, forecasts.moves[TOTAL], forecasts.scale
        bottom = sum(forecasts.moves.values()) - top if len(forecasts.moves) > 1 else top
        slope = total.component.scale.slope(total.z[now])
        relative = [
            forecasts.z - total.z[now] - total.known_change(now, leads),
            (top - bottom) / slope,
            *(forecasts.moves.get(name, 0 * top) / slope for name in self._task.parts),
            *(total.gaps[now, memory] + 0 * top for memory in (1, 2)),
            *self._seasonal.common_inputs(now, leads),
        ]
        plain = [
            np.log(leads) / 2 - 1,
            leads == 1,
            np.sqrt(fit.garch.mean_variance(fit.garch.next_variance(self.residuals)[now], leads)) - 1,
            np.log(size / fit.errors[leads - 1]),
            calendar.month[then] != calendar.month[now],
        ]
        return _bounded(np.dstack([np.dstack(relative) / size[..., None], *plain, calendar.basics[then]]))

    def sequence(self) -> Array:
        """(steps, inputs): what the LSTM reads."""
        total, steps, covariates = self.total, len(self.total.z), self._context.covariates
        unit, now = self._fit.errors[0], np.arange(steps)
        expected = lag(self.forecast(now, np.ones((steps, 1), int)).z[:, 0], 1)
        surprise = np.where(total.observed & (now > 0), total.z - expected, 0) / unit
        columns = [surprise, 2 * moving_mean(surprise, 7), change(total.x) / unit, total.gaps / unit / 3]
        columns += [
            np.log(self._fit.garch.next_variance(self.residuals)),
            ~total.observed,
            np.full(steps, np.log(unit / 0.03)),
        ]
        for name in self._task.parts:
            moves = np.zeros((steps, 6))
            if name in self._fit.components:
                part = self._members.series(name)
                share = part.component.scale.slope(part.z) / total.component.scale.slope(total.z) / unit
                moves = (
                    np.column_stack([change(part.x), part.gaps / (1, 2, 3, 3), np.full(steps, unit)]) * share[:, None]
                )
            columns.append(moves)
        columns += [covariates.past, covariates.future[:steps], self._context.calendar.basics[:steps]]
        return _bounded(np.column_stack(columns))

    @cached_property
    def _seasonal(self) -> SeasonalRegressors:
        regressors = self._members.total.regressors
        return regressors if isinstance(regressors, SeasonalRegressors) else SeasonalRegressors(self.total)

    def _conditions(self, origins: Array, leads: Array, z: Array, disagreement: Array) -> Array:
        """(n, k, conditions) that bear on the size of the error. GARCH's volatility comes first.

        The last two are the level of the forecast `z`, and the members' `disagreement` about it.
        """
        garch, calendar, now = self._fit.garch, self._context.calendar, origins[:, None]
        variance = garch.mean_variance(garch.next_variance(self.residuals)[now], leads)
        then = now + leads
        unusual = (calendar.basics[:, WEEKDAYS:].sum(axis=1) > 0) & (self._task.frequency.seconds == DAY)
        season = harmonics(calendar.year_angle, 2) * is_mature(self._fit.steps, self._task.frequency)
        marks = [
            calendar.day_off[then],
            unusual[then],
            np.broadcast_to(unusual[now], leads.shape),
            calendar.month[then] != calendar.month[now],
        ]
        history = self.total.z[: self._fit.steps]
        level = np.tanh((z - history.mean()) / (2 * history.std() + 1e-9))
        doubt = 1 + np.log(disagreement / self.total.step / np.sqrt(leads) + 0.1).clip(max=2)
        return np.dstack([np.sqrt(variance) - 1, np.ones(leads.shape), *marks, season[then], level, doubt])

    def _weights(self, origins: Array, leads: Array, combination: Combination, priors: Array) -> Array:
        """(members, n, k)."""
        shares = between_knots(np.eye(len(knots(self._task.horizon))), self._task.horizon)[leads - 1]
        return np.moveaxis(shares @ combination.weights(origins, priors), -1, 0)


def _bounded(inputs: Array) -> Array:
    return inputs.clip(-LARGEST_INPUT, LARGEST_INPUT).astype(np.float32)
