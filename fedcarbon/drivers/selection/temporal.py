"""Tests of whether a column says more about the target than the target's own past does. They need time order."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt
from scipy import stats

from fedcarbon.common.errors import UserError
from fedcarbon.drivers.selection.base import Rows, Selection
from fedcarbon.state import Array

_NOTHING = 1e-12  # of a column's sum of squares


@dataclass(frozen=True)
class LagTest(ABC):
    """Keeps `keep` columns, or else those that are significant at `level`, and at least one."""

    keep: PositiveInt | None = None
    lags: Annotated[int, Field(ge=1, le=400)] | None = None  # by default one for every ten times, up to seven
    level: Annotated[float, Field(gt=0, lt=1)] = 0.05

    @abstractmethod
    def test(self, rows: Rows, lagged: Array) -> tuple[Array, Array]:
        """Each column's score and p-value. `lagged` is as `history` gives it."""

    def select(self, rows: Rows) -> Selection:
        scores, chances = self.test(rows, history(rows, self.lags))
        significant = chances < self.level
        if significant.any() and not self.keep:
            return Selection(scores, significant)
        return Selection.best(scores, self.keep or 1)


@dataclass(frozen=True)
class PartialAutocorrelation(LagTest):
    """A column's partial correlation with the target, given the target's lags.

    A column that is itself lag k of the target is given only the lags before k, so it scores the PACF at k.
    """

    def test(self, rows: Rows, lagged: Array) -> tuple[Array, Array]:
        x, y = rows.x[lagged[0]], rows.y[lagged[0]]
        partial, freedom = np.zeros(x.shape[1]), np.ones(x.shape[1])
        for lags in range(len(lagged)):
            past = rows.y[lagged[1 : lags + 1]].T
            columns, target = _unexplained(x, past), _unexplained(y[:, None], past)[:, 0]
            left = columns.any(axis=0) & target.any()
            partial[left] = (
                target @ columns[:, left] / np.linalg.norm(columns[:, left], axis=0) / np.linalg.norm(target)
            )
            freedom[left] = len(y) - lags - 2
        return np.abs(partial), stats.beta.sf(partial**2, 0.5, freedom / 2)


@dataclass(frozen=True)
class Granger(LagTest):
    """The F-test that a column's lags add nothing to a regression of the target on its own (Granger, 1969)."""

    def test(self, rows: Rows, lagged: Array) -> tuple[Array, Array]:
        past = rows.y[lagged[1:]].T
        target = _unexplained(rows.y[lagged[0], None], past)[:, 0]
        statistics, chances = np.zeros(rows.x.shape[1]), np.ones(rows.x.shape[1])
        for at, column in enumerate(rows.x.T):
            theirs = _unexplained(column[lagged[1:]].T, past)
            slopes, _, added, _ = np.linalg.lstsq(theirs, target, rcond=1e-9)
            if added and target.any():
                explained, freedom = theirs @ slopes, len(target) - len(lagged) - added
                left = max(((target - explained) ** 2).sum(), _NOTHING * target @ target)
                statistics[at] = explained @ explained / added / (left / freedom)
                chances[at] = stats.f.sf(statistics[at], added, freedom)
        return statistics, chances


def history(rows: Rows, lags: int | None) -> Array:
    """Positions (1 + lags, rows) of the rows that have all their lags, and of those lags, within each site.

    A step is from one time that the table has to the next, so a site that lacks one has a gap there.
    """
    if rows.time is None:
        raise UserError("this selector needs rows in time order; set split=time (and data.time), or choose another")
    step = np.unique(rows.time, return_inverse=True)[1]
    site = np.zeros_like(step) if rows.site is None else pd.factorize(rows.site)[0]
    index = pd.MultiIndex.from_arrays([site, step])
    if not index.is_unique:
        raise UserError("this selector needs one row for each time and site; set data.site, or choose another")
    lags = lags or int(np.clip((step.max() + 1) // 10, 1, 7))
    lagged = np.array([index.get_indexer(pd.MultiIndex.from_arrays([site, step - lag])) for lag in range(lags + 1)])
    lagged = lagged[:, (lagged >= 0).all(axis=0)]
    if lagged.shape[1] < 2 * lags + 3:
        found = f"{2 * lags + 3} training rows that have all their lags, and there are {lagged.shape[1]}"
        raise UserError(f"selector.lags={lags} needs {found}; lower it, or choose another selector")
    return lagged


def _unexplained(columns: Array, by: Array) -> Array:
    """Residuals of a regression with an intercept; exactly zero where only rounding is left."""
    centred, by = columns - columns.mean(axis=0), by - by.mean(axis=0)
    left = centred - by @ np.linalg.lstsq(by, centred)[0]
    return left * (((left**2).sum(axis=0) > _NOTHING * (centred**2).sum(axis=0)) & (np.ptp(columns, axis=0) > 0))
