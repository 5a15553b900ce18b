"""A linear model whose slope varies, with boosted trees for what it misses.

Emissions are mostly an activity times a factor that depends on the kind of thing. A sum of effects misses the product,
and trees can only approach it in steps. So, with p = a'x from a first ridge regression,

    y = b'x + p c'x + trees(x, b'x + p c'x)

The product is kept only where it predicts left-out rows better. The trees follow Huber's loss, so that a few wrong
records do not spoil their neighbours.
"""

import numpy as np
from lightgbm import LGBMRegressor
from sklearn.linear_model import RidgeCV

from fedcarbon.drivers.regressors.base import FormulaRegressor
from fedcarbon.models.estimators.exports import exported
from fedcarbon.models.estimators.formulas import Formula, Linear, Product, Stacked, Sum
from fedcarbon.state import Array

PENALTIES = np.logspace(-3, 3, 7)
WORTHWHILE = 0.9  # the product must leave at most this share of the squared error
FEWEST_ROWS = 100  # for the product: on fewer it bends to chance, and is far off beyond their range
ROWS_PER_LEAF = 150


class BoostedLinear(FormulaRegressor):
    """A ridge regression whose slope varies with the features, plus `trees` boosted trees on its residuals."""

    def __init__(self, trees: int = 200, learning_rate: float = 0.1, bend: float = 4.0, random_state: int = 0) -> None:
        """The loss turns linear at `bend` median residuals."""
        self.trees, self.learning_rate, self.bend, self.random_state = trees, learning_rate, bend, random_state

    def _learn(self, x: Array, y: Array) -> Formula:
        base = _varying_slope(x, y)
        fitted = base(x)
        scale = float(np.median(np.abs(y - fitted))) or 1.0
        trees = LGBMRegressor(
            objective="huber",
            alpha=self.bend,
            n_estimators=self.trees,
            learning_rate=self.learning_rate,
            num_leaves=int(np.clip(len(x) // ROWS_PER_LEAF, 4, 127)),
            min_child_samples=5 if len(x) > 1000 else 20,
            colsample_bytree=0.5,
            force_col_wise=True,
            random_state=self.random_state,
            n_jobs=1,
            verbose=-1,
        ).fit(np.column_stack([x, fitted]), (y - fitted) / scale)
        return Sum((base, Stacked((base,), exported(trees))), (1.0, scale))


def _varying_slope(x: Array, y: Array) -> Formula:
    plain = RidgeCV(PENALTIES).fit(x, y)
    if len(x) < max(FEWEST_ROWS, 2 * x.shape[1]):
        return exported(plain)
    level = Linear(plain.coef_ / (y.std() or 1), (plain.intercept_ - y.mean()) / (y.std() or 1))
    varying = RidgeCV(PENALTIES).fit(np.hstack([x, x * level(x)[:, None]]), y)
    if varying.best_score_ <= WORTHWHILE * plain.best_score_:  # each is minus the leave-one-out error
        return exported(plain)
    direct, slopes = np.split(varying.coef_, 2)
    product = Product(Linear(slopes), level, (float(np.min(x @ slopes)), float(np.max(x @ slopes))))
    return Sum((Linear(direct), product), (1.0, 1.0), float(varying.intercept_))
