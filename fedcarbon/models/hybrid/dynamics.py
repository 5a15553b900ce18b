"""A ridge regression for each lead, of what a component's plain forecast misses, refitted as data arrives.

A site solves it twice: shrunk towards zero, which is its own forecast, and shrunk towards the coefficients that the
summed normal equations of all sites give, which is its shared forecast.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fedcarbon.features import ridge
from fedcarbon.features.adjustment import HALF_LIFE_YEARS, is_mature
from fedcarbon.models.hybrid.component import MOST_ROWS, Adjusted, Context
from fedcarbon.models.hybrid.regressors import regressors_of
from fedcarbon.models.hybrid.stages import LARGEST_VALUE, SHARED_ROWS
from fedcarbon.state import Array

PENALTY_GROWTH = 0.5  # later leads' rows overlap and tell less, so the penalty grows as this power of the lead
# A short history's penalty is heavier by these factors, each of which fades over so many seasons or years.
FEW_SEASONS, PART_OF_A_YEAR = (8.0, 26), (30.0, 0.5)
POOL_POWER = 0.5  # sites' errors are related, so n sites tell only as much as n to this power independent ones would
POOL_HALF_LIFE = 4.0  # years; the pool is not refitted between fits, so it fades as it ages
YOUNG_SHARE = 0.15  # what a site's shared rows count for until it has been through a year
REACH = 0.33  # how far the leads that a knot is fitted on lie from it, as a share of it
BEND = 1.5
_GOLDEN = (5**0.5 - 1) / 2  # whose multiples fall in step with no season


def knots(horizon: int) -> Array:
    """The leads that are fitted; those between them are interpolated."""
    leads = [1]
    while leads[-1] < horizon:
        leads.append(min(2 * leads[-1], horizon))
    return np.array(leads)


def between_knots(values: Array, horizon: int) -> Array:
    """(..., knots, columns) to (..., leads, columns)."""
    return _interpolation(horizon) @ values


@lru_cache(maxsize=8)
def _interpolation(horizon: int) -> Array:
    leads, fitted = np.arange(1, horizon + 1), knots(horizon)
    return np.column_stack([np.interp(leads, fitted, column) for column in np.eye(len(fitted))])


@dataclass(frozen=True)
class Rows:
    """For each knot and each step from `first` on, one forecast that has the step as its target.

    A knot takes leads from all around it, since a lead of whole seasons alone would learn nothing about the season.
    """

    first: int
    origins: Array  # (knots, steps)
    leads: Array  # (knots, steps)
    usable: Array  # (knots, steps): whether both ends were observed

    @classmethod
    def of(cls, observed: Array, context: Context) -> "Rows":
        """For a series with values at the steps that `observed` marks."""
        task, known = context.task, context.refits.known
        targets, fitted = np.arange(max(known - MOST_ROWS, 0), len(observed)), knots(task.horizon)[:, None]
        reach = (fitted * REACH).astype(int)
        low, high = fitted - reach, np.minimum(fitted + reach, task.horizon)
        leads = low + (targets * _GOLDEN % 1 * (high - low + 1)).astype(int)
        origins = (targets - leads).clip(0)
        warm_up = max(min(max(task.frequency.season, 3), known // 4), 1)
        return cls(targets[0], origins, leads, observed[targets] & observed[origins] & (origins >= warm_up))

    def since(self, step: int) -> "Rows":
        """The rows whose targets are `step` and later."""
        return Rows(step, *(array[:, step - self.first :] for array in (self.origins, self.leads, self.usable)))


class Regression:
    """One component's normal equations at every refit. Changes are on its log scale, from the origin."""

    def __init__(self, series: Adjusted, rows: Rows) -> None:
        self.series, self.regressors = series, regressors_of(series)
        self._at_origin = self.regressors.at_origin.T.astype(np.float32, order="C")
        task, refits = series.context.task, series.context.refits
        fitted, known = knots(task.horizon), refits.known - rows.first
        trained = rows.usable[:, :known]
        self._counts = trained.sum(axis=1)
        self._plain = series.plain_change(rows.origins, rows.leads)
        missed, unit = series.z[rows.first :] - series.z[rows.origins] - self._plain, self.regressors.unit[rows.origins]
        # Each knot's rows are divided by the size of its target, so that those of all sites and leads count alike.
        squares = np.minimum(np.abs(missed / unit)[:, :known], 5 * fitted[:, None]) ** 2
        self._sizes = np.sqrt(((squares * trained).sum(axis=1) + fitted) / (self._counts + 1))
        self._unit = unit * self._sizes[:, None]
        self._table = self._scaled(rows.origins, rows.leads, self._unit, missed).transpose(1, 2, 0)

        gram = ridge.products(self._table[:, :known], trained)
        sizes = np.diagonal(gram, axis1=1, axis2=2)[:, :-1] / np.maximum(self._counts, 1)[:, None]
        # A faint input would otherwise get a large coefficient for free.
        least = np.maximum(0.09 * np.median(sizes, axis=1, keepdims=True), 0.01)
        penalty = self.regressors.penalty * fitted[:, None] ** PENALTY_GROWTH * np.maximum(sizes, least)
        weights = ridge.huber_weights(self._table, rows.usable, known, gram, penalty, BEND)
        half_life = max(HALF_LIFE_YEARS * task.frequency.per_year, 60)
        self._products = ridge.running_products(self._table, weights, refits.ends - rows.first, half_life)
        seen = refits.ends[:, None] / (task.frequency.season, task.frequency.per_year)
        factors, fading = np.transpose([FEW_SEASONS, PART_OF_A_YEAR])
        self._penalties = (1 + np.exp(-seen / fading) @ factors)[:, None, None] * penalty

    def equations(self) -> Array:
        """What the site shares of its latest refit, as (knots, inputs, inputs + 2): X'WX, X'Wy and the penalties."""
        context = self.series.context
        share = min(1, SHARED_ROWS / max(self._counts.max(), 1))
        if not is_mature(context.refits.known, context.task.frequency):
            share *= YOUNG_SHARE
        equations = np.concatenate([share * self._products[-1, :, :-1], self._penalties[-1, ..., None]], axis=-1)
        return equations.clip(-SHARED_ROWS * LARGEST_VALUE**2, SHARED_ROWS * LARGEST_VALUE**2)

    def solve(self, pooled: Array | None = None) -> Array:
        """Coefficients (refits, knots, inputs), shrunk towards `pooled` (knots, inputs), or else towards zero."""
        gram, moments = self._products[..., :-1, :-1], self._products[..., :-1, -1]
        if pooled is None:
            return ridge.solve(gram, moments, self._penalties)
        context = self.series.context
        years = (context.refits.ends - context.refits.known).clip(0) / context.task.frequency.per_year
        fresh = 0.5 ** (years / POOL_HALF_LIFE)[:, None, None]
        return ridge.solve(gram, moments, self.regressors.trust_in_pool * self._penalties, fresh * pooled)

    def past_changes(self, coefficients: Array, rows: Rows) -> Array:
        """The forecast changes of the latest `rows`, each by the refit that its origin had."""
        latest, steps = self.series.context.refits.latest(rows.origins), rows.origins.shape[1]
        chosen, last = coefficients[latest, np.arange(len(latest))[:, None]], slice(self._unit.shape[1] - steps, None)
        return self._plain[:, last] + self._unit[:, last] * np.einsum("knf,knf->kn", self._table[:, last, :-1], chosen)

    def changes(self, solutions: list[Array], origins: Array, leads: Array) -> list[Array]:
        """The forecast changes by each of the `solutions`, for `origins` (n, 1) and `leads` (n, k)."""
        refits, horizon = self.series.context.refits, self.series.context.task.horizon
        unit = self.regressors.unit[origins] * between_knots(self._sizes, horizon)[leads - 1]
        inputs, plain = self._scaled(origins, leads, unit), self.series.plain_change(origins, leads)
        used, latest = np.unique(refits.latest(origins), return_inverse=True)
        chosen, changes = latest * horizon + leads - 1, []
        for solution in solutions:
            by_lead = between_knots(solution[used], horizon).reshape(-1, len(inputs))
            coefficients = by_lead.T.astype(np.float32, order="C").take(chosen, axis=1)
            changes.append(plain + unit * np.einsum("fnk,fnk->nk", inputs, coefficients))
        return changes

    def _scaled(self, origins: Array, leads: Array, unit: Array, *more: Array) -> Array:
        """The inputs, then `more`, as (columns, *leads.shape). They are bounded, and so is all that is made of them.

        Single precision halves the time, and the penalties keep the equations far too well conditioned to feel it.
        """
        at_origin, columns = self._at_origin, [*self.regressors.at_lead(origins, leads), *more]
        table, factor = np.empty((len(at_origin) + len(columns), *leads.shape), np.float32), (1 / unit).astype("f4")
        np.multiply(at_origin.take(origins, axis=1), factor, out=table[: len(at_origin)])
        for row, column in zip(table[len(at_origin) :], columns, strict=True):
            row[:] = column
        table[len(at_origin) :] *= factor
        return table.clip(-LARGEST_VALUE, LARGEST_VALUE, out=table)


def pooled_coefficients(sums: Array, sites: float) -> Array | None:
    """Solves the sum of `sites` sites' `Regression.equations`. None if no honest sites could have sent that sum."""
    gram, moments, penalty = sums[..., :-2], sums[..., -2], sums[..., -1] / sites**POOL_POWER
    gram = (gram + gram.transpose(0, 2, 1)) / 2
    if np.linalg.eigvalsh(gram + penalty[..., None] * np.eye(gram.shape[-1])).min() < 1e-6:
        return None
    return ridge.solve(gram, moments, penalty)
