"""Any entry of `conf/selector` as a scikit-learn transformer."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.model_selection import check_cv
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from fedcarbon.conf import catalog
from fedcarbon.drivers.selection.base import Method, Rows, Selection
from fedcarbon.job import Choice
from fedcarbon.state import Array


def selector(choice: Choice, seed: int, cv: Any, time: Array | None = None, site: Array | None = None) -> "Selector":
    """The chosen entry of `conf/selector` as a scikit-learn transformer, which validates on the folds `cv`."""
    return Selector(catalog.build("selector", choice), cv, time, site, seed)


class Selector(TransformerMixin, BaseEstimator):
    """A selection `method` as a scikit-learn transformer.

    `cv`, `time` and `site` describe the rows that it is fitted on. A column that never varies there is dropped.
    Once fitted it has `scores_` for the columns, and `curve_`, the validation RMSE by their number.
    """

    def __init__(
        self, method: Method, cv: Any = 5, time: Array | None = None, site: Array | None = None, random_state: int = 0
    ) -> None:
        self.method, self.cv, self.time, self.site, self.random_state = method, cv, time, site, random_state

    def fit(self, X: Any, y: Any) -> "Selector":
        x, y = validate_data(self, X, y, dtype=float, y_numeric=True, ensure_min_samples=2)
        varied = np.ptp(x, axis=0) > 0
        if varied.any() and np.ptp(y) > 0:
            folds = list(check_cv(self.cv).split(x, y))
            found = self.method.select(Rows(x[:, varied], y, self.random_state, folds, self.time, self.site))
        else:  # there is nothing to go by
            varied[:] = True
            found = Selection(np.zeros(len(varied)), varied)
        self.support_, self.scores_ = np.zeros_like(varied), np.full(len(varied), min(found.scores.min(), 0.0))
        self.support_[varied], self.scores_[varied] = found.support, found.scores
        self.curve_, self.weights_, self.mean_ = found.curve, found.weights, x[:, self.support_].mean(axis=0)
        return self

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        x = validate_data(self, X, dtype=float, reset=False)[:, self.support_]
        return x if self.weights_ is None else (x - self.mean_) @ self.weights_

    @available_if(lambda self: getattr(self, "weights_", None) is None)
    def get_support(self) -> Array:
        """Which columns are kept. A selector that combines them has no such method."""
        check_is_fitted(self)
        return self.support_
