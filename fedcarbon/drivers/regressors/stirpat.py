"""STIRPAT (Dietz and Rosa, 1997): emissions as a product of powers of their drivers. The powers are elasticities."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import BayesianRidge, LinearRegression

from fedcarbon.common.errors import UserError
from fedcarbon.models.estimators.formulas import Powers, logarithms
from fedcarbon.state import Array

_DRIFT = 0.01  # the drift is shrunk like the elasticity of a driver that grows by this much in a step


class Stirpat(RegressorMixin, BaseEstimator):
    """ln y = a + sum_k b_k ln x_k, by least squares. The column `time`, if any, enters as it is: a steady drift."""

    def __init__(self, time: str | None = None) -> None:
        self.time = time

    def fit(self, X: Any, y: Any) -> Self:
        names, x = _columns(X)
        logged = np.array([name != self.time for name in names])
        levels = logarithms(np.asarray(y, dtype=float)[:, None], np.array([True]), ("the target",))[:, 0]
        line = LinearRegression().fit(logarithms(x, logged, names), levels)
        self.formula_ = Powers(names, logged, line.coef_, float(line.intercept_))
        return self

    def predict(self, X: Any) -> Array:
        return self.formula_(np.asarray(X, dtype=float))

    def formula(self) -> Powers:
        return self.formula_

    @property
    def elasticities_(self) -> pd.Series:
        """The percentage by which emissions change with 1% more of a driver."""
        return pd.Series(self.formula_.weights, self.formula_.names)[self.formula_.logged & self.formula_.exponential]


class Growth(Stirpat):
    """STIRPAT with an error that persists: ln y = c t + sum_k b_k ln x_k + W(t), where W is a random walk.

    The changes from one time to the next are then independent, so they are what is fitted, by Bayesian ridge, and a
    driver that merely rises while emissions do gets no credit. A prediction adds the expected W: a straight line
    between the nearest known errors, and the last one beyond them.

    A column enters without its logarithm if it is not always positive, or is listed in `plain`. With a `block` above
    one, the errors are kept only as means over that many times, so the model does not pass through any row.
    """

    def __init__(self, time: str | None = None, plain: tuple[str, ...] = (), block: int = 1) -> None:
        self.time = time
        self.plain = plain
        self.block = block

    def fit(self, X: Any, y: Any) -> Self:
        names, x = _columns(X)
        clock = names.index(self.time) if self.time in names else None
        if clock is None or len(np.unique(x[:, clock])) < max(len(x), 3):
            raise UserError("it needs one series, with one row for each time, and the year among the features")
        order = np.argsort(x[:, clock])
        x, y = x[order], np.asarray(y, dtype=float)[order]
        steps = np.diff(x[:, clock])

        # Relative changes are comparable from column to column, so one prior serves them all.
        logged = (x > 0).all(axis=0) & ~np.isin(names, [names[clock], *self.plain])
        units = np.where(logged | ~x.any(axis=0), 1.0, np.abs(x).mean(axis=0))
        units[clock] = np.median(steps) / _DRIFT
        exponential = bool((y > 0).all())
        levels, unit = (np.log(y), 1.0) if exponential else (y, np.abs(y).mean() or 1.0)

        design, spread = logarithms(x, logged, names), np.sqrt(steps / np.median(steps))
        changes = np.diff(design / units, axis=0) / spread[:, None], np.diff(levels / unit) / spread
        weights = BayesianRidge(fit_intercept=False).fit(*changes).coef_ * unit / units
        errors = np.array([x[:, clock], levels - design @ weights])
        blocks = np.array_split(errors, max(1, len(x) // self.block), axis=1)
        errors = np.column_stack([block.mean(axis=1) for block in blocks])
        self.formula_ = Powers(names, logged, weights, exponential=exponential, clock=clock, errors=errors)
        return self


def _columns(X: Any) -> tuple[tuple[str, ...], Array]:
    frame = pd.DataFrame(X)
    return tuple(map(str, frame.columns)), frame.to_numpy(float)
