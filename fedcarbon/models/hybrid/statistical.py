"""A site's statistical forecast, and the unit-free inputs that the network and the trees take from it."""

from dataclasses import dataclass, field

import numpy as np

from fedcarbon.common.frequency import DAY
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.features.adjustment import is_mature
from fedcarbon.features.calendar import WEEKDAYS, calendar_features, harmonics
from fedcarbon.features.covariates import Covariates
from fedcarbon.features.signals import carry_forward, change, lag, moving_mean
from fedcarbon.job import Task
from fedcarbon.models.estimators.garch import Garch
from fedcarbon.models.hybrid.dynamics import between_knots
from fedcarbon.models.hybrid.regressors import Component, Regressors, values_of
from fedcarbon.models.hybrid.stages import TOTAL
from fedcarbon.state import Array, Arrays

TOTAL_WEIGHT = 0.1  # of the total's own forecast, against the sum of its parts'
LARGEST_INPUT = 8.0


@dataclass
class StatisticalFit:
    """Filled in stage by stage. It never leaves the site."""

    steps: int  # in the history
    holidays: tuple[str, ...]
    moments: Array  # of the covariates
    components: dict[str, Component]
    coefficients: Arrays  # by component: (knots, inputs)
    garch: Garch
    errors: Array  # the mean absolute error by lead, on the total's log scale
    volatility: Array | None = None  # (leads, conditions): how the error grows with each of `conditions`
    limits: Arrays = field(default_factory=dict)  # by component: the largest size of each input at the origin
    peers: float = 0.0  # sites with the same calendar
    reliance: float = 0.0  # on the pooled coefficients
    unpooled: Arrays = field(default_factory=dict)  # the coefficients that the site's own equations give


@dataclass(frozen=True)
class Forecasts:
    """Arrays of (origins, leads), on the total's log scale unless they are `parts`."""

    z: Array
    scale: Array  # the expected absolute error
    parts: Arrays
    inputs: Array  # (origins, leads, inputs)


class Statistical:
    """A fit applied to a series."""

    def __init__(self, fit: StatisticalFit, series: SiteSeries, task: Task, training: bool) -> None:
        self._fit, self._task = fit, task
        self._calendar = calendar_features(series, task.horizon, fit.holidays)
        self._covariates = Covariates.of(series, task, fit.moments)
        self.regressors = {
            name: Regressors(values_of(series, name), component, self._calendar, self._covariates, task, training)
            for name, component in fit.components.items()
        }
        for name, limits in fit.limits.items():
            # A departure far beyond any in training is a new level, from which the series is not expected back.
            np.clip(self.regressors[name].at_origin, -limits, limits, out=self.regressors[name].at_origin)
        self.total = self.regressors[TOTAL]
        self._values = self.total.component.scale.backward(self.total.z)
        self._parts = {name: carry_forward(values_of(series, name)) for name in series.parts.columns}
        arima, adjusted = self.total.component.arima, self.total.adjusted
        self.residuals = np.where(self.total.observed, arima.residuals(adjusted) if arima else change(adjusted), np.nan)

    def forecast(self, origins: Array, leads: Array) -> Forecasts:
        """For `origins` (n,) and `leads` (n, k)."""
        fit, total, now = self._fit, self.total, origins[:, None]
        scale, then = total.component.scale, now + leads
        ahead = {name: regressors.at_lead(origins, leads) for name, regressors in self.regressors.items()}
        moves = {name: self._move(name, origins, leads, ahead[name]) for name in ahead}
        top = moves.pop(TOTAL)
        bottom = sum(moves.values()) if moves else top
        z = scale.forward(self._values[now] + TOTAL_WEIGHT * top + (1 - TOTAL_WEIGHT) * bottom)
        parts = {name: values[now] + moves.get(name, np.zeros(leads.shape)) for name, values in self._parts.items()}

        conditions, size = self.conditions(origins, leads), fit.errors[leads - 1]
        if fit.volatility is not None:
            size = size * (1 + np.einsum("nkc,nkc->nk", conditions, fit.volatility[leads - 1])).clip(0.4, 4)
        slope = scale.slope(total.z[now])
        relative = [
            z - total.z[now] - ahead[TOTAL][..., 0],
            (top - bottom) / slope,
            *(moves.get(name, 0 * top) / slope for name in self._task.parts),
            *(total.gaps[now, memory] + 0 * top for memory in (1, 2)),
            *np.moveaxis(ahead[TOTAL], -1, 0),
        ]
        plain = [
            np.log(leads) / 2 - 1,
            leads == 1,
            conditions[..., 0],
            np.log(size / fit.errors[leads - 1]),
            self._calendar.month[then] != self._calendar.month[now],
        ]
        inputs = np.dstack([np.dstack(relative) / size[..., None], *plain, self._calendar.basics[then]])
        return Forecasts(z, size, parts, _bounded(inputs))

    def actual(self, origins: Array, leads: Array) -> Array:
        """On the total's log scale; NaN in gaps and past the end."""
        seen = np.where(self.total.observed, self.total.z, np.nan)
        return np.r_[seen, np.full(self._task.horizon, np.nan)][origins[:, None] + leads]

    def conditions(self, origins: Array, leads: Array) -> Array:
        """(n, k, conditions) that bear on the size of the error. GARCH's volatility comes first."""
        garch, calendar, now = self._fit.garch, self._calendar, origins[:, None]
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
        return np.dstack([np.sqrt(variance) - 1, np.ones(leads.shape), *marks, season[then]])

    def sequence(self) -> Array:
        """(steps, inputs): what the LSTM reads."""
        total, steps = self.total, len(self.total.z)
        unit, now = self._fit.errors[0], np.arange(steps)
        expected = lag(self.forecast(now, np.ones((steps, 1), int)).z[:, 0], 1)
        surprise = np.where(total.observed & (now > 0), total.z - expected, 0) / unit
        columns = [surprise, 2 * moving_mean(surprise, 7), change(total.adjusted) / unit, total.gaps / unit / 3]
        columns += [
            np.log(self._fit.garch.next_variance(self.residuals)),
            ~total.observed,
            np.full(steps, np.log(unit / 0.03)),
        ]
        for name in self._task.parts:
            moves = np.zeros((steps, 6))
            if part := self.regressors.get(name):
                share = part.component.scale.slope(part.z) / total.component.scale.slope(total.z) / unit
                moves = (
                    np.column_stack([change(part.adjusted), part.gaps / (1, 2, 3, 3), np.full(steps, unit)])
                    * share[:, None]
                )
            columns.append(moves)
        columns += [self._covariates.past, self._covariates.future[:steps], self._calendar.basics[:steps]]
        return _bounded(np.column_stack(columns))

    def _move(self, name: str, origins: Array, leads: Array, ahead: Array) -> Array:
        """The forecast change of a component, in the site's unit."""
        regressors = self.regressors[name]
        coefficients = between_knots(self._fit.coefficients[name], self._task.horizon)[leads - 1]
        known = regressors.at_origin.shape[1]
        moved = np.einsum("nf,nkf->nk", regressors.at_origin[origins], coefficients[..., :known])
        moved += np.einsum("nkf,nkf->nk", ahead, coefficients[..., known:]) + ahead[..., 0]
        scale, z = regressors.component.scale, regressors.z[origins, None]
        return scale.backward(z + moved.clip(-5, 5)) - scale.backward(z)


def _bounded(inputs: Array) -> Array:
    return inputs.clip(-LARGEST_INPUT, LARGEST_INPUT).astype(np.float32)
