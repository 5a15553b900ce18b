"""Recursive elimination (Guyon et al., 2002): fit, drop the columns that count least, and fit again."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.preprocessing import StandardScaler

from fedcarbon.drivers.selection.base import Rows, places, ranked
from fedcarbon.drivers.selection.curve import Ranking
from fedcarbon.state import Array

ROWS_FOR_A_TREE = 1000


@dataclass(frozen=True)
class Elimination(Ranking):
    """Ranks columns by the order in which they are dropped, in the steps of `sizes`.

    scikit-learn's RFE has only equal steps, which are too many at first or too coarse at the end.
    """

    @abstractmethod
    def importances(self, rows: Rows) -> Array: ...

    def scores(self, rows: Rows) -> Array:
        order = np.arange(rows.x.shape[1])
        for size in self.sizes(len(order))[:-1]:
            left = np.sort(order[:size])
            order[:size] = left[ranked(self.importances(rows.columns(left)))]
        return places(order)


@dataclass(frozen=True)
class ByForest(Elimination):
    """Recursive elimination by a random forest's importances."""

    trees: Annotated[int, Field(ge=1, le=10_000)] = 24

    def importances(self, rows: Rows) -> Array:
        forest = RandomForestRegressor(
            self.trees,
            max_features=0.4,
            min_samples_leaf=1 + min(len(rows.y), ROWS_FOR_A_TREE) // 250,
            max_samples=min(len(rows.y), ROWS_FOR_A_TREE),
            random_state=rows.seed,
        )
        return forest.fit(rows.x, rows.y).feature_importances_


@dataclass(frozen=True)
class ByCoefficients(Elimination):
    """Recursive elimination by the coefficients of standardised columns: least squares, or ridge with `alpha`."""

    alpha: PositiveFloat | None = None

    def importances(self, rows: Rows) -> Array:
        model = Ridge(self.alpha) if self.alpha else LinearRegression()
        return np.abs(model.fit(StandardScaler().fit_transform(rows.x), rows.y).coef_)
