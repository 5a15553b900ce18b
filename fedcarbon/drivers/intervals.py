"""How far off a prediction may be, row by row.

The size of an error is modelled from the errors on test rows: ln|error| by the logarithm of the prediction, and by
the features too where they help. The errors are then divided by their modelled size, each left out of its own fit, and
the quantiles of those ratios give the interval. This is the locally weighted conformal interval (Lei et al., 2018).
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fedcarbon.drivers.encoding import FEWEST_ROWS, Encoding
from fedcarbon.state import Array

LEVELS = (0.1, 0.9)
_PENALTIES = np.logspace(0, 4, 9)
_WORTHWHILE = 0.98  # the features must leave at most this share of the squared error
_MOST_ROWS = 20_000
_REACH = 3.0  # standard deviations, beyond which a feature does not widen or narrow the interval further


@dataclass(frozen=True)
class ErrorSize:
    """The typical size of a row's error: exp(a line in ln|prediction| with one bend + weights' features)."""

    knots: tuple[float, float, float]  # of ln|prediction|: the low end, the bend and the high end
    line: Array  # (3): the intercept, the slope, and the further slope after the bend
    encoding: Encoding | None = None
    weights: Array | None = None  # (encoded columns)

    def __call__(self, predicted: Array, features: pd.DataFrame) -> Array:
        """Each row's typical error. Beyond the high end, it grows in proportion to the prediction."""
        logs = _logs(predicted, self.knots[0])
        sizes = _line_terms(logs, self.knots) @ self.line + (logs - self.knots[2]).clip(min=0)
        if self.encoding is not None:
            sizes += self.encoding(features).clip(-_REACH, _REACH) @ self.weights
        return np.exp(sizes)


def fit_intervals(actual: Array, predicted: Array, features: pd.DataFrame) -> tuple[ErrorSize, tuple[float, float]]:
    """Fits the size of an error to distinct test rows. Also returns the multiples of that size at the `LEVELS`."""
    some = slice(None, None, 1 + len(actual) // _MOST_ROWS)
    actual, predicted, features = actual[some], predicted[some], features.iloc[some]
    errors = actual - predicted
    least = np.log(1e-3 * np.abs(predicted).mean() or 1.0)
    low, bend, high = np.quantile(_logs(predicted, least), [0.02, 0.5, 0.98]).round(1).tolist()
    terms = _line_terms(_logs(predicted, low), (low, bend, high))
    # An exact prediction must not count as infinitely small.
    sizes = np.log(np.abs(errors) + (0.2 * np.quantile(np.abs(errors), 0.1) or 0.01 * np.abs(errors).mean() or 1.0))

    # With few rows, the errors of an amount are taken to be in proportion to it, and any others to be all alike.
    prior = np.array([0.0, float((actual > 0).all()), 0.0])
    line, unexplained = _ridge(terms[:, 1:], sizes - terms @ prior)
    model = ErrorSize((low, bend, high), line + prior)
    if features.shape[1]:
        encoding = Encoding.of(features, FEWEST_ROWS)
        both, rest = _ridge(encoding(features).clip(-_REACH, _REACH), unexplained)
        if np.mean(rest**2) < _WORTHWHILE * np.mean(unexplained**2) and len(errors) >= 100:
            model = replace(model, line=model.line + np.r_[both[0], 0, 0], encoding=encoding, weights=both[1:])
            unexplained = rest
    below, above = np.quantile(errors / np.exp(sizes - unexplained), LEVELS, method="weibull")
    return model, (min(float(below), 0.0), max(float(above), 0.0))


def _logs(predicted: Array, least: float) -> Array:
    return np.log(np.maximum(np.abs(predicted), np.exp(least)))


def _line_terms(logs: Array, knots: tuple[float, float, float]) -> Array:
    within = logs.clip(max=knots[2]) - knots[1]
    return np.column_stack([np.ones(len(logs)), within, within.clip(min=0)])


def _ridge(x: Array, y: Array) -> tuple[Array, Array]:
    """The intercept and weights, and each row's residual had it been left out."""
    from sklearn.linear_model import RidgeCV  # `predict` needs none of scikit-learn

    if len(y) < 3 or not x.shape[1]:
        return np.r_[y.mean(), np.zeros(x.shape[1])], y - y.mean()
    fit = RidgeCV(_PENALTIES, scoring="neg_mean_squared_error", store_cv_results=True).fit(x, y)
    return np.r_[fit.intercept_, fit.coef_], y - fit.cv_results_[:, list(_PENALTIES).index(fit.alpha_)]
