"""Kernel ridge regression that keeps no training rows, by random Fourier features (Rahimi and Recht, 2007).

    y = a'x + sum_j b_j cos(w_j'x + c_j)

The w and c are drawn at random, so a sum over them stands in for the Gaussian kernel that an SVR sums over its rows.
"""

import numpy as np
from sklearn.linear_model import RidgeCV

from fedcarbon.drivers.regressors.base import FormulaRegressor
from fedcarbon.models.estimators.formulas import Formula, Linear, Projected, Sum
from fedcarbon.state import Array

PENALTIES = np.logspace(-2, 2, 9)
ROWS_PER_WAVE = 3  # with nearly as many waves as rows, the fit would pass through each row
WIDTHS = (0.5, 1.5)  # the standard deviations of w'x that are tried


class RandomFeatures(FormulaRegressor):
    """A line plus at most `waves` cosines. Their width and the penalty are chosen by the leave-one-out error."""

    def __init__(self, waves: int = 300, random_state: int = 0) -> None:
        self.waves, self.random_state = waves, random_state

    def _learn(self, x: Array, y: Array) -> Formula:
        random, count = np.random.default_rng(self.random_state), min(self.waves, 1 + len(x) // ROWS_PER_WAVE)
        directions = random.standard_normal((x.shape[1], count)) / (np.sqrt(x.var(axis=0).sum()) or 1.0)
        phases = random.uniform(0, 2 * np.pi, count)
        fits = {
            width: RidgeCV(PENALTIES).fit(np.hstack([x, np.cos(x @ (width * directions) + phases)]), y)
            for width in WIDTHS
        }
        width = max(fits, key=lambda one: fits[one].best_score_)
        direct, amplitudes = np.split(fits[width].coef_, [x.shape[1]])
        waves = Projected(width * directions, phases, Linear(amplitudes), "cos")
        return Sum((Linear(direct), waves), (1.0, 1.0), float(fits[width].intercept_))
