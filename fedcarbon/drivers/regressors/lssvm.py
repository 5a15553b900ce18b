"""The least-squares support vector machine, for tables."""

from fedcarbon.drivers.regressors.base import FormulaRegressor
from fedcarbon.models.estimators.formulas import Formula
from fedcarbon.models.estimators.lssvm import lssvm
from fedcarbon.state import Array


class Lssvm(FormulaRegressor):
    """The least-squares support vector machine, with a Gaussian kernel. It keeps every training row."""

    def __init__(self, c: float = 100.0, gamma: float = 0.1) -> None:
        """`gamma` is divided by the sum of the columns' variances."""
        self.c, self.gamma = c, gamma

    def _learn(self, x: Array, y: Array) -> Formula:
        return lssvm(x, y, self.c, self.gamma / (float(x.var(axis=0).sum()) or 1.0))
