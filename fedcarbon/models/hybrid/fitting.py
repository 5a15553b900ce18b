"""Fits a site's statistical forecast in three steps, between which sums over the sites come back."""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from fedcarbon.datasets.series import SiteSeries
from fedcarbon.features import ridge
from fedcarbon.features.adjustment import Scale, adjust, calendar_effects, is_mature, recency
from fedcarbon.features.calendar import calendar_features, holiday_names
from fedcarbon.features.covariates import Covariates
from fedcarbon.features.signals import typical_step
from fedcarbon.job import Task
from fedcarbon.models.base import ROWS_TO_FIT, ROWS_TO_SHARE
from fedcarbon.models.estimators.arima import Arima
from fedcarbon.models.estimators.garch import Garch
from fedcarbon.models.hybrid import climatology
from fedcarbon.models.hybrid.component import Adjusted, Component, values_of
from fedcarbon.models.hybrid.dynamics import Regression, Rows, between_knots, knots
from fedcarbon.models.hybrid.model import Hybrid
from fedcarbon.models.hybrid.stages import LARGEST_EFFECT, TOTAL
from fedcarbon.models.hybrid.statistical import Statistical, StatisticalFit
from fedcarbon.state import Array, Arrays

SMALLEST_PART = 0.01  # as a share of the total; a smaller part is carried forward
STEPS_FOR_OWN_CALENDAR = 1200  # a longer history gains next to nothing from the other sites' calendar effects
SMALLEST_ERROR = 1e-6
MOST_ERRORS = 1000
VOLATILITY_PENALTY = 20.0
GARCH_FREEDOM, GARCH_PRIOR = 0.3, 0.7


@dataclass(frozen=True)
class Fitter:
    model: Hybrid
    task: Task
    history: SiteSeries

    def start(self) -> tuple[StatisticalFit, Arrays]:
        """Fits the site's own calendar effects. Returns the fit so far, and what it shares of them."""
        history, names = self.history, holiday_names(self.history)
        moments = Covariates.moments(history, self.task)
        fit = StatisticalFit(len(history.values), names, moments, {}, Garch(1.0), np.ones(self.task.horizon))
        size = history.values.abs().mean()
        major = [name for name, part in history.parts.items() if part.abs().mean() > SMALLEST_PART * size]
        statistics: Arrays = {}
        for name in [TOTAL, *major] if len(major) > 1 else [TOTAL]:
            fit.components[name], adjusted = self._component(name, names, None)
            if self.shares_calendar and self._shares(name):
                calendar = calendar_features(history, self.task.horizon, names)
                shape = climatology.shape(adjusted, calendar, self.task.frequency)
                vector = np.r_[1, shape, fit.components[name].effects]
                statistics[self.calendar_key(name, names)] = vector.clip(-LARGEST_EFFECT, LARGEST_EFFECT)
        return fit, statistics

    def equations(self, fit: StatisticalFit, calendars: Arrays) -> Arrays:
        """Fits ARIMA and takes in the summed `calendars`. Returns the normal equations that the site shares."""
        context, total = fit.context(self.history, self.task), fit.components[TOTAL]
        if self.model.arima:
            adjusted = Adjusted(values_of(self.history, TOTAL), total, context)
            fit.components[TOTAL] = replace(total, arima=Arima.fit(adjusted.x, self.task.frequency.season))
        if fit.steps < STEPS_FOR_OWN_CALENDAR or not self.mature:
            for name, own in fit.components.items():
                sums = calendars.get(self.calendar_key(name, fit.holidays), np.zeros(1))
                if sums[0] >= 1 + self.shares_calendar:  # which is to say, from some other site
                    shared, _ = self._component(
                        name, fit.holidays, (sums[1:] / sums[0]).clip(-LARGEST_EFFECT, LARGEST_EFFECT)
                    )
                    fit.shared[name] = replace(shared, arima=own.arima)
        rows = Rows.of(self.history.values.notna().to_numpy(), context)
        statistics: Arrays = {}
        for name, component in (fit.components | fit.shared).items():
            if self._shares(name):
                regression = Regression(Adjusted(values_of(self.history, name), component, context), rows)
                statistics |= {f"{name}/equations": regression.equations(), f"{name}/sites": np.ones(())}
        return statistics

    def finish(self, fit: StatisticalFit, pooled: Arrays) -> Statistical:
        """Takes in the `pooled` coefficients, fits GARCH, and measures the errors that are left."""
        fit.pooled = pooled
        statistical = Statistical(fit, self.history, self.task)
        if self.model.garch:
            fit.garch = Garch.fit(statistical.residuals[1:])
        fit.errors, fit.volatility = self._errors(statistical)
        return statistical

    @property
    def mature(self) -> bool:
        """Whether the history has been through every season."""
        return is_mature(len(self.history.values), self.task.frequency)

    @property
    def shares_calendar(self) -> bool:
        """Calendar effects from under two years would be the site's own days, so such a site keeps them."""
        frequency = self.task.frequency
        years = len(self.history.values) / frequency.per_year
        return frequency.season > 1 and years > 1.99 and self.history.country in self.task.calendars

    def calendar_key(self, name: str, holidays: tuple[str, ...]) -> str:
        """The name under which the calendar effects of the component `name` are summed."""
        # Another release of `holidays` may name other days, and its columns would not line up.
        return f"{self.history.country}/{zlib.crc32(repr(holidays).encode()):08x}/{name}"

    def _shares(self, name: str) -> bool:
        least = ROWS_TO_SHARE if self.task.frequency.season > 1 else ROWS_TO_FIT
        return self.model.pool and name in (TOTAL, *self.task.parts) and self.history.values.count() >= least

    def _component(self, name: str, holidays: tuple[str, ...], pooled: Array | None) -> tuple[Component, Array]:
        values, calendar = values_of(self.history, name), calendar_features(self.history, self.task.horizon, holidays)
        # An annual total grows or shrinks by a share. Weather and timetables add about as much at any level.
        scale = Scale.fit(values, linear=name != TOTAL or self.task.frequency.season > 1)
        z = scale.forward(values)
        shape, prior = (
            (np.zeros(climatology.SHAPE_SIZE), None) if pooled is None else np.split(pooled, [climatology.SHAPE_SIZE])
        )
        effects = calendar_effects(z, calendar, self.task.frequency, prior)
        _, adjusted = adjust(z, calendar, effects)
        trust = 0.01 if pooled is None or self.mature else 1.0
        return Component(scale, effects, typical_step(adjusted), shape, trust), adjusted

    def _errors(self, statistical: Statistical) -> tuple[Array, Array]:
        """The mean absolute error by lead, and a regression of its size on the conditions.

        Where the history holds few separate errors, they are taken to grow from those at lead 1.
        """
        total, horizon = statistical.total, self.task.horizon
        origins = np.flatnonzero(total.observed)
        origins = origins[origins >= min(self.task.frequency.season, len(total.z) // 4)]
        origins = origins[np.linspace(0, len(origins) - 1, min(len(origins), MOST_ERRORS)).astype(int)]
        leads = np.tile(knots(horizon), (len(origins), 1))
        forecasts = statistical.forecast(origins, leads)
        misses = np.abs(statistical.actual(origins, leads) - forecasts.z)
        known = np.isfinite(misses)
        means = np.nansum(misses, axis=0) / np.maximum(known.sum(axis=0), 1)
        evidence = known.mean(axis=0) * total.observed.sum() / leads[0]
        grown = max(means[0] or total.component.step, SMALLEST_ERROR) * np.sqrt(leads[0])
        errors = (evidence * means + 5 * grown) / (evidence + 5)

        weights = known * recency(len(total.z), self.task.frequency)[origins, None]
        x, y = forecasts.conditions, np.nan_to_num(misses / errors).clip(max=6) - 1
        weighted = (x * weights[..., None]).transpose(1, 2, 0)
        penalty = VOLATILITY_PENALTY * np.sqrt(leads[0, :, None]) * np.r_[GARCH_FREEDOM, np.ones(x.shape[-1] - 1)]
        prior = np.r_[GARCH_PRIOR, np.zeros(x.shape[-1] - 1)]
        products, moments = weighted @ x.transpose(1, 0, 2), (weighted * y.T[:, None]).sum(axis=-1)
        volatility = ridge.solve(products, moments, penalty, prior)
        return between_knots(errors[:, None], horizon)[:, 0], between_knots(volatility, horizon)
