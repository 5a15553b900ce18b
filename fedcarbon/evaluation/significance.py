"""Whether one forecaster is really better than another, from their losses at each origin.

A loss here is already the mean over all sites at one origin. Sites overlap and share their weather, so only time
is treated as a source of fresh evidence, and whatever resamples time does so for all sites together. Forecasts from
nearby origins share targets, so a window holds far fewer separate errors than origins: all three tools allow for that.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from arch.bootstrap import MCS, CircularBlockBootstrap
from scipy import fft, stats
from statsmodels.stats.multitest import multipletests

from fedcarbon.state import Array

LEVEL = 0.05
RESAMPLES = 1000


@dataclass(frozen=True)
class Difference:
    mean: float  # negative where the first forecaster is better
    p: float  # two-sided; NaN where the window is too short to tell


def separate_errors(origins: int, overlap: int) -> int:
    """How many independent looks at the error a window gives, where `overlap` neighbouring origins share a target.

    The first bound is the rule of Lazarus et al. (2018). The second keeps to cycles of at least four overlaps, over
    which the spectrum of such errors is still nearly flat.
    """
    return min(int(0.4 * origins ** (2 / 3)), origins // (2 * overlap))


def diebold_mariano(first: Array, second: Array, overlap: int) -> Difference:
    """The test of Diebold and Mariano (1995) on losses of shape (seeds, origins), paired by seed.

    The long-run variance is the mean square of the differences' B slowest cosine components, which makes the statistic
    Student's t on B degrees of freedom (Lazarus et al., 2018); the usual kernel estimates reject far too often when
    the horizon is a sizeable part of the window. With several seeds, the variance between them is added, so that a
    lucky draw of weights is not taken for a better method. The degrees of freedom are then Satterthwaite's.
    """
    differences = first - second
    seeds, origins = differences.shape
    mean, looks = float(differences.mean()), separate_errors(origins, overlap)
    if not looks:
        return Difference(mean, np.nan)
    cosines = fft.dct(differences.mean(axis=0), norm="ortho")[1 : looks + 1]
    parts = [((cosines**2).mean() / origins, looks)]
    if seeds > 1:
        parts.append((differences.mean(axis=1).var(ddof=1) / seeds, seeds - 1))
    variance = sum(part for part, _ in parts)
    if variance == 0:
        return Difference(mean, float(mean == 0))
    freedom = 1 / sum((part / variance) ** 2 / count for part, count in parts)
    return Difference(mean, float(2 * stats.t.sf(abs(mean) / np.sqrt(variance), freedom)))


def holm(p: Sequence[float]) -> Array:
    """Corrected so that the chance of any false verdict among them stays at the level."""
    corrected = np.array(p, dtype=float)
    if (known := np.isfinite(corrected)).any():
        corrected[known] = multipletests(corrected[known], method="holm")[1]
    return corrected


def confidence_set(losses: Array, overlap: int, seed: int = 0) -> Array:
    """From (forecasters, origins): p-values of the model confidence set (Hansen et al., 2011).

    A forecaster is in the set, and so may be the best, if its value is at least `LEVEL`.
    """
    if (looks := separate_errors(losses.shape[1], overlap)) < 2:
        return np.full(len(losses), np.nan)
    distinct, copies = np.unique(losses, axis=0, return_inverse=True)  # arch divides by the variance of each pair
    if len(distinct) == 1:
        return np.ones(len(losses))
    pairs = len(distinct) * (len(distinct) - 1) // 2
    means = distinct.mean(axis=1, keepdims=True)
    widened = means + _widening(losses.shape[1], overlap, LEVEL / pairs) * (distinct - means)
    test = MCS(widened.T, LEVEL, RESAMPLES, losses.shape[1] // looks, bootstrap="circular", seed=seed)
    test.compute()
    return test.pvalues.sort_index().to_numpy()[copies, 0]


def skill_interval(loss: Array, naive: Array, overlap: int, seed: int = 0) -> tuple[float, float]:
    """A confidence interval for 1 - mean loss / mean naive loss, from blocks of origins."""
    if (looks := separate_errors(len(loss), overlap)) < 2 or not naive.any():
        return np.nan, np.nan
    # To first order the ratio's error is the mean of these, which no resample can make infinite.
    ratio = loss.mean() / naive.mean()
    influence = (loss - ratio * naive) / naive.mean()
    errors = CircularBlockBootstrap(len(loss) // looks, influence, seed=seed).apply(np.mean, RESAMPLES)
    low, high = 1 - ratio + _widening(len(loss), overlap, LEVEL) * np.quantile(errors, [LEVEL / 2, 1 - LEVEL / 2])
    return float(low), float(high)


def _widening(origins: int, overlap: int, level: float) -> float:
    """A bootstrap of few blocks is too narrow, just as a normal quantile is beside Student's (Hesterberg, 2015)."""
    blocks = separate_errors(origins, overlap)
    # Its variance lacks what the mean takes up, and the correlation that the blocks' ends cut through.
    captured = (1 - 1 / blocks) * (1 - (overlap - 1 / overlap) / (3 * (origins // blocks)))
    # Blocks that may start anywhere estimate a variance as well as half as many again that do not overlap.
    return float(stats.t.isf(level / 2, 1.5 * (blocks - 1)) / stats.norm.isf(level / 2) / np.sqrt(captured))
