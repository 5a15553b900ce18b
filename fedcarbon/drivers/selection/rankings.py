"""Rankings that score each column by itself, against the target."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field
from sklearn.feature_selection import chi2, f_regression, mutual_info_regression, r_regression
from sklearn.preprocessing import minmax_scale

from fedcarbon.drivers.selection.base import Rows
from fedcarbon.drivers.selection.curve import Ranking
from fedcarbon.state import Array

Sample = Annotated[int, Field(ge=10)]


@dataclass(frozen=True)
class Correlation(Ranking):
    """Scores a column by the size of its Pearson correlation with the target."""

    def scores(self, rows: Rows) -> Array:
        return np.abs(_correlations(rows))


@dataclass(frozen=True)
class FTest(Ranking):
    """Scores a column by the F statistic of a regression on it alone. That orders the columns as correlation does."""

    def scores(self, rows: Rows) -> Array:
        with np.errstate(invalid="ignore"):
            # Rounding can put the correlation of a copy of the target above 1, which makes the statistic negative.
            return np.abs(f_regression(rows.x, rows.y)[0]) * (np.ptp(rows.x, axis=0) > 0)


@dataclass(frozen=True)
class ChiSquared(Ranking):
    """Scores a column, scaled from 0 to 1, by its chi-squared statistic against `bins` quantiles of the target."""

    bins: Annotated[int, Field(ge=2, le=100)] = 10

    def scores(self, rows: Rows) -> Array:
        classes = np.searchsorted(np.quantile(rows.y, np.linspace(0, 1, self.bins + 1)[1:-1]), rows.y)
        if not np.ptp(classes):  # nearly all the targets are the largest
            classes = rows.y < rows.y.max()
        return np.nan_to_num(chi2(minmax_scale(rows.x).clip(0, 1), classes)[0])


@dataclass(frozen=True)
class MutualInformation(Ranking):
    """Scores a column by its mutual information with the target, in nats.

    It is estimated from nearest neighbours (Kraskov et al., 2004; Ross, 2014, for a column with two values).
    """

    sample: Sample = 2000  # rows

    def scores(self, rows: Rows) -> Array:
        rows = rows.sample(self.sample)
        low, high = rows.x == rows.x.min(axis=0), rows.x == rows.x.max(axis=0)
        binary, scores = (low | high).all(axis=0), np.zeros(rows.x.shape[1])
        # A value that is seen but once has no neighbour.
        usable = ~binary | (np.minimum((~low).sum(axis=0), low.sum(axis=0)) > 1)
        if usable.any() and len(rows.y) > 3:
            x = np.where(binary, high, rows.x)[:, usable]
            scores[usable] = mutual_info_regression(x, rows.y, discrete_features=binary[usable], random_state=rows.seed)
        return scores


@dataclass(frozen=True)
class GreyRelation(Ranking):
    """Deng's grey relational grade: the mean over rows of (least + rho most) / (gap + rho most).

    `gap` is the distance between target and column, both scaled from 0 to 1, and `least` and `most` are its extremes
    over all rows and columns. A column that falls as the target rises is turned over first.
    """

    rho: Annotated[float, Field(gt=0, le=1)] = 0.5

    def scores(self, rows: Rows) -> Array:
        x = minmax_scale(rows.x)
        gap = np.abs(np.where(_correlations(rows) < 0, 1 - x, x) - minmax_scale(rows.y)[:, None])
        slack = self.rho * gap.max() or 1.0
        return ((gap.min() + slack) / (gap + slack)).mean(axis=0) * (np.ptp(rows.x, axis=0) > 0)


def rankings(x: Array, y: Array, seed: int) -> dict[str, Array]:
    """The report's four scores of each column of `x` (rows, columns), by title. The correlation keeps its sign."""
    methods = {
        "Chi-squared": ChiSquared(),
        "F-test": FTest(),
        "Mutual information": MutualInformation(sample=1000),
    }
    rows = Rows(x, y, seed)
    return {"Correlation": _correlations(rows), **{title: method.scores(rows) for title, method in methods.items()}}


def _correlations(rows: Rows) -> Array:
    with np.errstate(invalid="ignore"):
        return r_regression(rows.x, rows.y) * (np.ptp(rows.x, axis=0) > 0)
