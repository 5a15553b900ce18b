"""The expected value at each lead, which is what a total adds up, and how far such sums have missed in the past.

A model forecasts the middle of what may happen at each step. Sums of those are too low for a series that is often zero,
and over many months they drift. So the forecast is averaged with two plain guesses, each weighted by how well its own
sums did from the site's earlier origins: last year's values, and for an erratic series its mean over two years.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import beta

from fedcarbon.state import Array

MOST_ORIGINS = 250  # more would add nothing, as neighbouring origins err alike
ERRATIC = 0.25  # the error one step ahead, as a share of the level, above which medians and means part ways
BROKEN = 6.0  # a guess is dropped if its latest sum missed by this many times the usual
PRIOR_ORIGINS = 1.0  # at which all leads are taken to err together, each by its spread
LEAST_FREEDOM = 4


@dataclass(frozen=True)
class Expectation:
    """A site's expected values, and the record of the same method's errors.

    Attributes:
        values: (leads,), from the last origin.
        spreads: (leads,), the model's expected absolute errors from that origin.
        ages: (origins,), the steps from each earlier origin to the last.
        misses: (origins, leads), NaN where the actual is unknown.
        past_spreads: (origins, leads).
        half_life: The age, in steps, at which a miss counts half as much in the width of an interval.
    """

    values: Array
    spreads: Array
    ages: Array
    misses: Array
    past_spreads: Array
    half_life: float

    def error_of(self, weights: Array) -> tuple[float, float]:
        """The scale and the degrees of freedom of Student's t, for the error of `weights @ values`.

        The same sum is taken from each earlier origin at which at least half of it has come due, and its miss is
        measured in its spreads. There is a degree of freedom for each separate stretch of such misses.
        """
        known, misses, spreads = self._due
        expected = spreads @ weights
        due = (known @ weights >= weights.sum() / 2) & (expected > 0)
        sizes, ages = np.abs(misses @ weights)[due] / expected[due], self.ages[due]
        usual, stretches = 1.0, 0.0
        if due.any():
            usual = np.average(sizes, weights=0.5 ** ((ages - ages.min()) / self.half_life))
            stretches = np.ptp(ages) / (np.flatnonzero(weights)[-1] + 1)
        size, freedom = (len(sizes) * usual + PRIOR_ORIGINS) / (len(sizes) + PRIOR_ORIGINS), LEAST_FREEDOM + stretches
        mean_size_of_t = 2 * np.sqrt(freedom) / ((freedom - 1) * beta(freedom / 2, 0.5))
        return float(size * (self.spreads @ weights) / mean_size_of_t), float(freedom)

    @cached_property
    def _due(self) -> tuple[Array, Array, Array]:
        """Ones, the misses and their spreads where the actual is known, and zeros elsewhere."""
        known = np.isfinite(self.misses)
        return 1.0 * known, np.nan_to_num(self.misses), np.where(known, self.past_spreads, 0)


def expectation(history: Array, year: int, point: Array, origins: Array, misses: Array, spreads: Array) -> Expectation:
    """Combines the model's forecast from the last origin with the plain guesses.

    Args:
        history: (steps,), with gaps filled, and NaN at the steps that the series never has.
        year: The steps in a year.
        point: (leads,), the model's forecast from the last step.
        origins: (origins,), ascending positions in the history, the last of which is its last step.
        misses: (origins, leads), the model's errors from them.
        spreads: (origins, leads), the errors that it expected.
    """
    kept = np.arange(len(origins))[:: -max(len(origins) // MOST_ORIGINS, 1)][::-1]
    origins, misses, spreads = origins[kept], misses[kept].astype(float), spreads[kept].astype(float)
    ages, targets = origins[-1] - origins, origins[:, None] + np.arange(1, len(point) + 1)
    actual = np.where(np.isnan(misses), np.nan, np.r_[history, np.full(len(point), np.nan)][targets])
    erratic = np.nansum(np.abs(misses[:, 0])) > ERRATIC * np.nansum(np.abs(actual[:, 0]))
    guesses = [_last_year(history, year, origins, targets)] if year > 1 else []
    if erratic:
        means = pd.Series(history).rolling(max(2 * year, 12), min_periods=4).mean().to_numpy()
        guesses.append(np.broadcast_to(means[origins, None], targets.shape))
    values, combined, total = point.copy(), misses.copy(), np.ones(misses.shape)
    for guess in guesses:
        weight = np.where(np.isnan(guess), 0, _weight(actual - guess, misses, ages, erratic))
        values += weight[-1] * np.nan_to_num(guess[-1])
        combined += weight * np.nan_to_num(actual - guess)
        total += weight
    return Expectation(values / total[-1], spreads[-1], ages, combined / total, spreads, max(year / 2, 6))


def _last_year(history: Array, year: int, origins: Array, targets: Array) -> Array:
    """(origins, leads): the latest values at the same time of year, moved by half of the last half-year's change."""
    series, half = pd.Series(history), max(year // 2, 1)
    now, then = series.where(series.shift(year).notna()), series.shift(year).where(series.notna())
    rise, size = (column.rolling(half, min_periods=1).sum().to_numpy() for column in (now - then, then.abs()))
    change = np.divide(rise, size, out=np.full(len(size), np.nan), where=size > 0).clip(-1, 1)[origins, None]
    sources = origins[:, None] - (origins[:, None] - targets) % year
    earlier = np.where(sources >= 0, history[sources.clip(0)], np.nan)
    return earlier + np.abs(earlier) * change / 2


def _weight(misses: Array, model: Array, ages: Array, erratic: bool) -> Array:
    """By lead, a guess's weight beside the model's weight of one: the inverse ratio of their sums' squared errors."""
    leads = np.arange(1, misses.shape[1] + 1)
    both = np.isfinite(misses) & np.isfinite(model)
    due = (
        (ages[:, None] >= leads)
        & (both.cumsum(axis=1) >= np.isfinite(model).cumsum(axis=1) / 2)
        & both.any(axis=1)[:, None]
    )
    own, models = (np.abs(np.where(both, one, 0).cumsum(axis=1)) for one in (misses, model))
    if not due.any() or _has_broken(own, models, due, ages):
        return np.zeros(len(leads))
    own, models = ((np.where(due, one, 0) ** 2).sum(axis=0) for one in (own, models))
    # A ratio needs origins that lie at least half its lead apart; longer leads take the last that had them.
    apart = np.where(due, ages[:, None], 0).max(axis=0) >= 1.5 * leads
    ratio = pd.Series(models / np.maximum(own, 1e-6 * models + 1e-300)).where(apart).ffill().fillna(0).to_numpy()
    # A median's bias is the same at every lead, but only long sums show it through the noise.
    return np.full(len(leads), ratio[-1] ** 2) if erratic else ratio


def _has_broken(own: Array, models: Array, due: Array, ages: Array) -> bool:
    """Whether the sum of a guess up to now missed by far more than usual, as it does after a change of level."""
    rows = np.flatnonzero((ages >= 1) & (ages <= own.shape[1]))
    rows = rows[due[rows, ages[rows] - 1]]
    columns = ages[rows] - 1
    # The lower median of those that are due, which sort before the rest.
    middle = (due[:, columns].sum(axis=0) - 1) // 2, np.arange(len(columns))
    usual = [np.sort(np.where(due, one, np.inf)[:, columns], axis=0)[middle] for one in (own, models)]
    return bool((own[rows, columns] > BROKEN * np.minimum(usual[0], 2 * usual[1])).any())
