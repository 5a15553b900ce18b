"""Forward and backward selection: add or drop the column that leaves a linear model's validation error lowest.

The path is that of scikit-learn's SequentialFeatureSelector. That fits a model for every candidate at every step;
here one rank-one update for each step gives the errors of all the candidates.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.preprocessing import StandardScaler

from fedcarbon.drivers.selection.base import ByCurve, Curve, Rows, Selection, places
from fedcarbon.state import Array

ALPHA = 0.01  # a slight ridge on standardised columns, since a label's levels add up to one


@dataclass(frozen=True)
class Forward(ByCurve):
    """Adds one column at a time, the one that lowers a linear model's validation error most."""

    def select(self, rows: Rows) -> Selection:
        order, errors = _walk([_Growing(*fold) for fold in _factors(rows)], rows.x.shape[1])
        curve = dict(enumerate(errors, start=1))
        return Selection.best(places(order), self.count(curve), curve)


@dataclass(frozen=True)
class Backward(ByCurve):
    """Starts with all columns and drops one at a time, the one that a linear model misses least."""

    def select(self, rows: Rows) -> Selection:
        folds = [_Shrinking(*fold) for fold in _factors(rows)]
        whole = float(np.mean([np.linalg.norm(fold.residual) for fold in folds]))
        order, errors = _walk(folds, rows.x.shape[1])
        curve: Curve = dict(enumerate([whole, *errors[:-1]][::-1], start=1))
        return Selection.best(places(order[::-1]), self.count(curve), curve)


class _Growing:
    """Every column, and last the target, less what the chosen columns explain of it in the training rows."""

    def __init__(self, train: Array, test: Array) -> None:
        self.train, self.test = train, test

    def errors(self, candidates: Array) -> Array:
        columns = self.train[:, candidates]
        slopes = self.train[:, -1] @ columns / (columns**2).sum(axis=0)
        return np.linalg.norm(self.test[:, -1:] - self.test[:, candidates] * slopes, axis=0)

    def step(self, column: int) -> None:
        chosen = self.train[:, column]
        slopes = chosen @ self.train / (chosen @ chosen)
        self.train, self.test = (side - np.outer(side[:, column], slopes) for side in (self.train, self.test))


class _Shrinking:
    """With H the inverse of X'X, dropping column j takes H[:, j] b[j] / H[j, j] from the coefficients b."""

    def __init__(self, train: Array, test: Array) -> None:
        self.inverse = np.linalg.inv(train[:, :-1].T @ train[:, :-1])
        self.slopes = self.inverse @ train[:, :-1].T @ train[:, -1]
        self.effects, self.residual = test[:, :-1] @ self.inverse, test[:, -1] - test[:, :-1] @ self.slopes

    def errors(self, candidates: Array) -> Array:
        shifts = self.slopes[candidates] / self.inverse.diagonal()[candidates]
        return np.linalg.norm(self.residual[:, None] + self.effects[:, candidates] * shifts, axis=0)

    def step(self, column: int) -> None:
        along = self.inverse[column] / self.inverse[column, column]
        self.residual = self.residual + self.effects[:, column] * self.slopes[column] / self.inverse[column, column]
        self.slopes = self.slopes - along * self.slopes[column]
        self.inverse, self.effects = (one - np.outer(one[:, column], along) for one in (self.inverse, self.effects))


def _factors(rows: Rows) -> list[tuple[Array, Array]]:
    """Each fold's sides as triangles with the same sums of squares: ridged for training, and a mean for validation."""
    table = np.column_stack([StandardScaler().fit_transform(rows.x), rows.y])
    ridge, factors = np.sqrt(ALPHA) * np.eye(rows.x.shape[1], table.shape[1]), []
    for train, test in rows.folds:
        centred = table - table[train].mean(axis=0)
        sides = np.vstack([centred[train], ridge]), centred[test] / np.sqrt(len(test))
        fitted, scored = (np.asarray(np.linalg.qr(side, mode="r")) for side in sides)
        factors.append((fitted, scored))
    return factors


def _walk(folds: list[_Growing] | list[_Shrinking], columns: int) -> tuple[list[int], list[float]]:
    left, order, path = np.arange(columns), [], []
    while len(left):
        errors = np.mean([fold.errors(left) for fold in folds], axis=0)
        order.append(int(left[errors.argmin()]))
        path.append(float(errors.min()))
        left = left[left != order[-1]]
        for fold in folds:
            fold.step(order[-1])
    return order, path
