"""The hybrid's summed stages under differential privacy: two short vectors, and what a young site makes of them.

Whether a site gives them follows from its dates and its calendar, which are public. A site that has seen a whole year
gains little from the pool, so it leaves the noisy means alone.
"""

import numpy as np

from fedcarbon.aggregation.reducers import Result
from fedcarbon.features.calendar import calendar_features
from fedcarbon.models.hybrid.climatology import HARMONICS, SHAPE_SIZE
from fedcarbon.models.hybrid.component import values_of
from fedcarbon.models.hybrid.dynamics import pooled_coefficients
from fedcarbon.models.hybrid.fitting import Fitter
from fedcarbon.models.hybrid.stages import TOTAL
from fedcarbon.models.hybrid.statistical import StatisticalFit
from fedcarbon.state import Array, Arrays

COEFFICIENTS = "mean coefficients"
# Each pair is a factor that gives a block its part of the unit length, and the size expected of its values after that.
CURVE, MONTHS, COMMON, RARE = (0.33, 0.1), (2.0, 0.07), (7.5, 0.12), (4.5, 0.02)
DYNAMICS = 0.8, 0.06
PART_SCALE = 0.6  # a part's scale is more nearly linear, so the same swing is smaller on it than on the total's
PART_SPREAD = 0.7  # how far parts differ, against the size of what they have in common
_SITES = 2.0  # the fewest that make a pool; only the peers' share of it counts


def calendar(fitter: Fitter, fit: StatisticalFit, statistics: Arrays) -> Arrays:
    """(parts, values). Each row is weighted by the root of the part's share, so more parts need no more length."""
    if not fitter.shares_calendar:
        return {}
    key, (factors, _), roots = fitter.calendar_key(TOTAL, fit.holidays), _blocks(fitter, fit), _roots(fitter)
    total = PART_SCALE * statistics.get(key, np.zeros(1 + len(factors)))
    rows = [statistics.get(fitter.calendar_key(name, fit.holidays), total) for name in fitter.task.parts] or [total]
    return {key: roots * factors * np.array(rows)[:, 1:]}


def dynamics(fitter: Fitter, statistics: Arrays) -> Arrays:
    """The total's own coefficients, averaged over the leads."""
    if not fitter.mature or f"{TOTAL}/equations" not in statistics:
        return {}
    own = pooled_coefficients(statistics[f"{TOTAL}/equations"], 1)
    return {} if own is None else {COEFFICIENTS: DYNAMICS[0] * own.mean(axis=0)}


def calendar_sums(fitter: Fitter, fit: StatisticalFit, result: Result) -> Arrays:
    """Exact sums as they are. A noisy mean is shrunk towards what the site would have believed alone."""
    key = fitter.calendar_key(TOTAL, fit.holidays)
    if not result.variances:
        return result.arrays
    if fitter.mature or key not in result:
        return {}
    (factors, sizes), roots, variance = _blocks(fitter, fit), _roots(fitter), result.variances[key]
    common, trust = (roots * result[key]).sum(axis=0), _trust(sizes, variance)
    spread = (PART_SPREAD * sizes) ** 2
    departures = (result[key] - roots * common) * spread * roots / (spread * roots**2 + variance)
    by_part, sums = dict(zip(fitter.task.parts, departures, strict=False)), {}
    for name, component in fit.components.items():
        pooled = (trust * common + by_part.get(name, 0)) / factors / (PART_SCALE if name == TOTAL else 1)
        own = np.r_[np.zeros(SHAPE_SIZE), component.effects]
        sums[fitter.calendar_key(name, fit.holidays)] = _SITES * np.r_[1, pooled + (1 - trust) * own]
    return sums


def pooled(fitter: Fitter, fit: StatisticalFit, result: Result) -> Arrays:
    """The pooled coefficients by component: solved from exact sums, or a noisy mean shrunk towards zero."""
    if COEFFICIENTS in result.variances:
        if fitter.mature:
            return {}
        trust = _trust(DYNAMICS[1], result.variances[COEFFICIENTS])
        return dict.fromkeys(fit.components, trust * result[COEFFICIENTS] / DYNAMICS[0])
    found = {}
    for name in fit.components:
        if f"{name}/equations" in result and (sites := float(result.get(f"{name}/sites", 0))) >= _SITES:
            found[name] = pooled_coefficients(result[f"{name}/equations"], sites)
    return {name: coefficients for name, coefficients in found.items() if coefficients is not None}


def _trust(size: Array | float, variance: float) -> Array:
    return np.square(size) / (np.square(size) + variance)


def _roots(fitter: Fitter) -> Array:
    """(parts, 1), of length one. A site without the task's parts weighs them alike."""
    sizes = np.array([np.nanmean(np.abs(values_of(fitter.history, name))) for name in fitter.task.parts or [TOTAL]])
    sizes = sizes if sizes.any() else sizes + 1
    return np.sqrt(sizes / sizes.sum())[:, None]


def _blocks(fitter: Fitter, fit: StatisticalFit) -> Array:
    """(factor and size, values). The curve is of increments, which shrink with the step."""
    columns = calendar_features(fitter.history, fitter.task.horizon, fit.holidays)
    blocks = (CURVE[0] * fitter.task.frequency.per_year, CURVE[1]), MONTHS, COMMON, RARE
    return np.repeat(blocks, [2 * HARMONICS, 12, columns.common.shape[1], columns.rare.shape[1]], axis=0).T
