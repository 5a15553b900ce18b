"""What our own regressors share."""

from abc import ABC, abstractmethod
from typing import Any, Self

from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fedcarbon.models.estimators.formulas import Formula
from fedcarbon.state import Array


class FormulaRegressor(RegressorMixin, BaseEstimator, ABC):
    """A scikit-learn regressor whose fit is a `Formula`, which makes its predictions and can be saved."""

    @abstractmethod
    def _learn(self, x: Array, y: Array) -> Formula: ...

    def fit(self, X: Any, y: Any) -> Self:
        x, y = validate_data(self, X, y, dtype=float, y_numeric=True, ensure_min_samples=2)
        self.formula_ = self._learn(x, y.astype(float))
        return self

    def predict(self, X: Any) -> Array:
        return self.formula()(validate_data(self, X, dtype=float, reset=False))

    def formula(self) -> Formula:
        check_is_fitted(self)
        return self.formula_
