"""The hybrid's summed stages under differential privacy: two short vectors, and what a young site makes of them.

Noise grows with the number of values, so a site gives only its total's calendar and one set of coefficients. Whether
it gives them follows from its first date and its calendar, which are public. A site that has seen a whole year gains
little from the pool, so it leaves the noisy means alone.
"""

import numpy as np

from fedcarbon.datasets.series import SiteSeries
from fedcarbon.job import Task
from fedcarbon.models.almanac import almanac
from fedcarbon.models.base import VARIANCE
from fedcarbon.models.hybrid.climatology import HARMONICS, SHAPE_SIZE
from fedcarbon.models.hybrid.dynamics import Equations
from fedcarbon.models.hybrid.fitting import Fitter
from fedcarbon.models.hybrid.regressors import TOTAL
from fedcarbon.models.hybrid.statistical import StatisticalFit
from fedcarbon.state import Array, Arrays

COEFFICIENTS = "coefficients"
# Each pair is a factor that gives a block its part of the unit length, and the size expected of its values after that.
CURVE, MONTHS, COMMON, RARE = (0.3, 0.14), (1.5, 0.08), (5.0, 0.13), (3.0, 0.02)
DYNAMICS = 0.9, 0.15
PART_SHARE = 0.65  # a part's scale is more nearly linear, so the same swing is smaller on it
_SITES = 2.0  # the fewest that make a pool; only the peers' share of it counts


def calendar(fitter: Fitter, fit: StatisticalFit, statistics: Arrays) -> Arrays:
    if not fitter.mature or (fitter.history.country or "") not in fitter.task.calendars:
        return {}
    key, (factors, _) = fitter.calendar_key(TOTAL, fit.holidays), _blocks(fitter.history, fitter.task, fit)
    return {key: factors * (statistics[key][1:] if key in statistics else 0.0)}


def dynamics(fitter: Fitter, equations: dict[str, Equations]) -> Arrays:
    if not fitter.mature:
        return {}
    by_knot, _ = equations[TOTAL].solve({}, TOTAL, np.inf, 0)
    return {COEFFICIENTS: DYNAMICS[0] * by_knot.mean(axis=0)}


def calendar_sums(fitter: Fitter, fit: StatisticalFit, result: Arrays) -> Arrays:
    """Exact sums as they are. A noisy mean is shrunk towards what the site would have believed alone."""
    key = fitter.calendar_key(TOTAL, fit.holidays)
    if not _noisy(result):
        return result
    if fitter.mature or key not in result:
        return {}
    factors, sizes = _blocks(fitter.history, fitter.task, fit)
    trust, sums = _trust(sizes, result[key + VARIANCE]), {}
    for name, component in fit.components.items():
        own = np.r_[np.zeros(SHAPE_SIZE), component.effects]
        pooled = result[key] / factors * (1 if name == TOTAL else PART_SHARE)
        sums[fitter.calendar_key(name, fit.holidays)] = _SITES * trust.max() * np.r_[1, own + trust * (pooled - own)]
    return sums


def dynamics_sums(fitter: Fitter, equations: dict[str, Equations], result: Arrays) -> Arrays:
    """Likewise, as normal equations whose solution is the shrunken mean. Noised ones need not have had a solution."""
    if not _noisy(result):
        return result
    if fitter.mature:
        return {}
    factor, size = DYNAMICS
    pooled = _trust(size, result[COEFFICIENTS + VARIANCE]) * result[COEFFICIENTS] / factor
    sums: Arrays = {}
    for name, own in equations.items():
        unit = Equations(np.eye(len(pooled)) + 0 * own.gram, pooled + 0 * own.moments, 0 * own.penalty)
        sums |= {key: _SITES * array for key, array in unit.statistics(name).items()}
    return sums


def _noisy(result: Arrays) -> bool:
    return any(key + VARIANCE in result for key in result)


def _trust(size: Array | float, variance: Array) -> Array:
    return size**2 / (size**2 + variance)


def _blocks(history: SiteSeries, task: Task, fit: StatisticalFit) -> Array:
    """(factor and size, values). The curve is of increments, which shrink with the step."""
    columns = almanac(history, task.horizon, fit.holidays)
    blocks = (CURVE[0] * task.frequency.per_year, CURVE[1]), MONTHS, COMMON, RARE
    return np.repeat(blocks, [2 * HARMONICS, 12, columns.common.shape[1], columns.rare.shape[1]], axis=0).T
