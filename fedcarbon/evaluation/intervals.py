"""Causal conformal quantiles: how far off this model has lately been, at this site and lead."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from fedcarbon.common.frequency import Frequency
from fedcarbon.state import Array

PRIOR_ERRORS = 12  # the normal distribution counts as this many independent errors
ERRORS_FOR_SKEW = 20  # with this many, the skew of the errors is half believed
RECENT = 3  # sizes are taken from the last of this many parts of the window
OVERLAP = 3  # leads over which errors from neighbouring origins stay alike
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
    scores = pd.DataFrame(np.vstack([np.full(len(leads), np.nan), errors.scores]))
    signed, sizes = scores.rolling(window, min_periods=1), scores.abs().rolling(window // RECENT, min_periods=1)
    evidence = np.take_along_axis(signed.count().to_numpy(), known, axis=0) / np.maximum(leads / OVERLAP / stride, 1)
    trust, skew = evidence / (evidence + PRIOR_ERRORS), evidence / (evidence + ERRORS_FOR_SKEW) / 2
    by_size = {width: sizes.quantile(width).to_numpy() for width in {round(abs(2 * level - 1), 9) for level in levels}}
    result = np.zeros((len(levels), *known.shape))
    for row, level in zip(result, levels, strict=True):
        side = np.sign(level - 0.5)
        skewed, recent = signed.quantile(level).to_numpy(), side * by_size[round(abs(2 * level - 1), 9)]
        skewed, recent = (np.take_along_axis(quantiles, known, axis=0) for quantiles in (skewed, recent))
        seen = np.where(np.isnan(recent), skewed, recent + skew * (skewed - recent))
        seen = np.nan_to_num(seen) * (1 + 1 / (evidence + 1))  # a small sample's quantiles lie too far in
        row[:] = side * np.maximum(side * (trust * seen + (1 - trust) * _DEVIATION * NormalDist().inv_cdf(level)), 0)
    return result
