"""Causal conformal quantiles: how far off this model has lately been, at this site and lead."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fedcarbon.common.frequency import Frequency
from fedcarbon.state import Array

PRIOR_ERRORS = 12  # the normal distribution counts as this many independent errors
ERRORS_FOR_SKEW = 20  # with this many, the skew of the errors is half believed
RECENT = 3  # sizes are taken from the last of this many parts of the window
REFRESHES = 60  # of the quantiles while the window passes, once there are errors enough
OVERLAP = 3  # leads over which errors from neighbouring origins stay alike
_VALUES_AT_A_TIME = 200_000
_DEVIATION = np.sqrt(np.pi / 2)  # of a normal distribution whose mean absolute value is one


def memory(frequency: Frequency, stride: int) -> int:
    """How many origins calibration looks back over."""
    return int(np.clip(2 * frequency.per_year / stride, 100, 1000))


@dataclass(frozen=True)
class Errors:
    """A record of past forecasts, as arrays of (origins, leads). A miss is NaN where the actual is unknown."""

    origins: Array
    misses: Array
    spreads: Array

    def __getitem__(self, rows: Array | slice) -> "Errors":
        return Errors(self.origins[rows], self.misses[rows], self.spreads[rows])

    def then(self, later: "Errors") -> "Errors":
        return Errors(*(np.concatenate(pair) for pair in zip(vars(self).values(), vars(later).values(), strict=True)))

    @property
    def scores(self) -> Array:
        return np.divide(self.misses, self.spreads, out=np.full(self.misses.shape, np.nan), where=self.spreads > 0)


def multiples(errors: Errors, origins: Array, levels: tuple[float, ...], window: int, stride: int) -> Array:
    """(levels, origins, leads): the multiples of the spread to add to the forecast.

    At each origin, only errors whose target time has come are used. Each quantile is that of the errors' sizes over a
    short window, moved up to half way to that of the signed errors, which shows their skew. With few errors it leans
    on a normal distribution. None crosses another or the forecast.
    """
    leads = np.arange(1, errors.misses.shape[1] + 1)
    known = np.searchsorted(errors.origins, origins[:, None] - leads, side="right")
    interval = max(window // REFRESHES, 1)
    known = np.where(known > window // RECENT, known - (known - known[0]) % interval, known)
    scores, widths = errors.scores, [abs(2 * level - 1) for level in levels]
    counts, signed = _latest_quantiles(scores, known, window, levels)
    _, sizes = _latest_quantiles(np.abs(scores), known, window // RECENT, widths)
    evidence = counts / np.maximum(leads / OVERLAP / stride, 1)
    trust, skew = evidence / (evidence + PRIOR_ERRORS), evidence / (evidence + ERRORS_FOR_SKEW) / 2
    result = np.zeros((len(levels), *known.shape))
    for row, level, skewed, size in zip(result, levels, signed, sizes, strict=True):
        side = np.sign(level - 0.5)
        recent = side * size
        seen = np.where(np.isnan(recent), skewed, recent + skew * (skewed - recent))
        seen = np.nan_to_num(seen) * (1 + 1 / (evidence + 1))  # a small sample's quantiles lie too far in
        row[:] = side * np.maximum(side * (trust * seen + (1 - trust) * _DEVIATION * NormalDist().inv_cdf(level)), 0)
    return result


def _latest_quantiles(scores: Array, known: Array, window: int, levels: Sequence[float]) -> tuple[Array, Array]:
    """Looks at the last `window` of the first `known` (origins, leads) rows of `scores` (rows, leads), without NaN.

    Returns how many there are (origins, leads), and their quantiles (levels, origins, leads).
    """
    horizon = scores.shape[1]
    windows = sliding_window_view(np.hstack([np.full((horizon, window), np.nan), scores.T]), window, axis=1)
    wanted, places = np.unique(known * horizon + np.arange(horizon), return_inverse=True)
    counts, quantiles = [], []
    for chunk in np.array_split(wanted, 1 + len(wanted) * window // _VALUES_AT_A_TIME):
        ordered = windows[chunk % horizon, chunk // horizon]
        ordered.sort(axis=1)  # which puts NaN last
        counts.append(window - np.isnan(ordered).sum(axis=1))
        at = np.multiply.outer(levels, (counts[-1] - 1).clip(0))
        below, above = (ordered[np.arange(len(chunk)), whole.astype(int)] for whole in (np.floor(at), np.ceil(at)))
        quantiles.append(below + (above - below) * (at % 1))
    return np.concatenate(counts)[places], np.concatenate(quantiles, axis=1)[:, places]
