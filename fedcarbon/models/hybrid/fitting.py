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
from fedcarbon.models.base import ROWS_TO_SHARE
from fedcarbon.models.estimators.arima import Arima
from fedcarbon.models.estimators.garch import Garch
from fedcarbon.models.hybrid import climatology
from fedcarbon.models.hybrid.dynamics import Equations, between_knots, knots, training_origins
from fedcarbon.models.hybrid.model import Hybrid
from fedcarbon.models.hybrid.regressors import Component, values_of
from fedcarbon.models.hybrid.stages import TOTAL
from fedcarbon.models.hybrid.statistical import Statistical, StatisticalFit
from fedcarbon.state import Array, Arrays

SMALLEST_PART = 0.01  # as a share of the total; a smaller part is carried forward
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
        """The site's own calendar effects; and those, with the shape of its year, for sites with the same calendar."""
        history, names = self.history, holiday_names(self.history)
        fit = StatisticalFit(
            len(history.values),
            names,
            Covariates.moments(history, self.task),
            {},
            {},
            Garch(1.0),
            np.ones(self.task.horizon),
        )
        size = history.values.abs().mean()
        major = [name for name, part in history.parts.items() if part.abs().mean() > SMALLEST_PART * size]
        statistics: Arrays = {}
        for name in [TOTAL, *major] if len(major) > 1 else [TOTAL]:
            fit.components[name], adjusted = self._component(name, names, None)
            if self.mature and self._shares(name) and (history.country or "") in self.task.calendars:
                shape = climatology.shape(adjusted, calendar_features(history, self.task.horizon, names))
                statistics[self.calendar_key(name, names)] = np.r_[1, shape, fit.components[name].effects]
        return fit, statistics

    def equations(self, fit: StatisticalFit, calendars: Arrays) -> tuple[dict[str, Equations], Arrays]:
        """Takes in the pooled calendar, fits ARIMA, and sets up the regressions."""
        for name in fit.components:
            if (sums := calendars.get(self.calendar_key(name, fit.holidays))) is not None:
                fit.components[name], _ = self._component(name, fit.holidays, sums[1:] / sums[0])
                fit.peers = max(fit.peers, sums[0])
        if self.model.arima:
            total = fit.components[TOTAL]
            calendar = calendar_features(self.history, self.task.horizon, fit.holidays)
            _, adjusted = adjust(total.scale.forward(values_of(self.history, TOTAL)), calendar, total.effects)
            fit.components[TOTAL] = replace(total, arima=Arima.fit(adjusted, self.task.frequency.season))
        regressors = Statistical(fit, self.history, self.task, training=True).regressors
        equations = {name: Equations.of(inputs, self.task) for name, inputs in regressors.items()}
        statistics: Arrays = {}
        for name in filter(self._shares, equations):
            statistics |= equations[name].statistics(name)
        return equations, statistics

    def finish(self, fit: StatisticalFit, equations: dict[str, Equations], sums: Arrays) -> Statistical:
        """Solves the regressions, fits GARCH, and measures the errors that are left."""
        statistical = self._solve(fit, equations, sums)
        if self.model.garch:
            fit.garch = Garch.fit(statistical.residuals[1:])
        fit.errors, fit.volatility = self._errors(statistical)
        return statistical

    def alone(self, fit: StatisticalFit) -> StatisticalFit:
        """The fit with the regressions that the site would have had without the others."""
        if not fit.peers:  # so its calendar effects are its own already
            return replace(fit, coefficients=fit.unpooled)
        own, _ = self.start()
        self._solve(own, self.equations(own, {})[0], {})
        return own

    @property
    def mature(self) -> bool:
        return is_mature(len(self.history.values), self.task.frequency)

    def _solve(self, fit: StatisticalFit, equations: dict[str, Equations], sums: Arrays) -> Statistical:
        """All that the point forecast needs."""
        seasons = self.history.values.count() / self.task.frequency.season
        solved = {name: own.solve(sums, name, seasons, fit.peers) for name, own in equations.items()}
        fit.coefficients = {name: coefficients for name, (coefficients, _) in solved.items()}
        fit.unpooled = {name: own.solve({}, name, seasons, 0)[0] for name, own in equations.items()}
        fit.reliance = float(np.mean([reliance for _, reliance in solved.values()]))
        statistical = Statistical(fit, self.history, self.task, training=True)
        fit.limits = {name: np.abs(one.at_origin).max(axis=0) for name, one in statistical.regressors.items()}
        return statistical

    def _shares(self, name: str) -> bool:
        return self.model.pool and name in (TOTAL, *self.task.parts) and self.history.values.count() >= ROWS_TO_SHARE

    def calendar_key(self, name: str, holidays: tuple[str, ...]) -> str:
        # Another release of `holidays` may name other days, and its columns would not line up.
        return f"{self.history.country}/{zlib.crc32(repr(holidays).encode()):08x}/{name}"

    def _component(self, name: str, holidays: tuple[str, ...], pooled: Array | None) -> tuple[Component, Array]:
        values, calendar = values_of(self.history, name), calendar_features(self.history, self.task.horizon, holidays)
        scale = Scale.fit(values, linear=name != TOTAL)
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
        origins = training_origins(total, self.task.frequency.season, MOST_ERRORS)
        leads = np.tile(knots(horizon), (len(origins), 1))
        misses = np.abs(statistical.actual(origins, leads) - statistical.forecast(origins, leads).z)
        known = np.isfinite(misses)
        means = np.nansum(misses, axis=0) / np.maximum(known.sum(axis=0), 1)
        evidence = known.mean(axis=0) * total.observed.sum() / leads[0]
        grown = max(means[0] or total.component.step, SMALLEST_ERROR) * np.sqrt(leads[0])
        errors = (evidence * means + 5 * grown) / (evidence + 5)

        weights = known * recency(len(total.z), self.task.frequency)[origins, None]
        x, y = statistical.conditions(origins, leads), np.nan_to_num(misses / errors).clip(max=6) - 1
        weighted = (x * weights[..., None]).transpose(1, 2, 0)
        penalty = VOLATILITY_PENALTY * np.sqrt(leads[0, :, None]) * np.r_[GARCH_FREEDOM, np.ones(x.shape[-1] - 1)]
        prior = np.r_[GARCH_PRIOR, np.zeros(x.shape[-1] - 1)]
        products, moments = weighted @ x.transpose(1, 0, 2), (weighted * y.T[:, None]).sum(axis=-1)
        volatility = ridge.solve(products, moments, penalty, prior)
        return between_knots(errors[:, None], horizon)[:, 0], between_knots(volatility, horizon)
