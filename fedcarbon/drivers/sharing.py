"""What keeps the training rows out of the model that `regress` saves by default.

The default models are those with few numbers for many rows, and `as_default` in an entry rules out leaves and errors
of single rows. The encoding drops rare labels and rounds the ranges. The rest is here.
"""

from dataclasses import replace

import numpy as np

from fedcarbon.models.estimators.formulas import Trees
from fedcarbon.state import Array

_RECALL = 0.05  # of its error on unseen rows, below which a model's error on its own rows shows that it holds them
_EXACT = 1e-3  # of the target's spread: a model that predicts any row this well has a law, and has memorised nothing


def with_round_thresholds(trees: Trees, x: Array) -> Trees:
    """Moves each split to the roundest binary fraction between the training values `x` (rows, columns) on its sides.

    XGBoost splits at a training row's own value. The rows go to the same leaves as before.
    """
    thresholds, is_split = trees.thresholds.copy(), trees.children[:, 0] >= 0
    steps = 2.0 ** np.arange(4, -40, -1)[:, None]
    for feature in np.unique(trees.features[is_split]):
        nodes = np.flatnonzero(is_split & (trees.features == feature))
        values = np.unique(x[:, feature].astype(np.float32 if trees.single else float)).astype(float)
        values = np.r_[values[0] - 1, values, values[-1] + 1]
        after = np.searchsorted(values, thresholds[nodes], side="right").clip(1, len(values) - 1)
        below, above = values[after - 1], values[after]
        rounded = np.round((below + above) / 2 / steps) * steps
        is_inside = np.abs(rounded - (below + above) / 2) <= (above - below) / 4
        thresholds[nodes] = rounded[is_inside.argmax(axis=0), np.arange(len(nodes))]
    return replace(trees, thresholds=thresholds)


def recalls_rows(target: Array, fitted: Array, test_rmse: float) -> bool:
    """Whether the model gives back its training rows, as a line does that has more columns than rows."""
    own_rmse = np.sqrt(np.mean((target - fitted) ** 2))
    return bool(own_rmse < _RECALL * test_rmse and test_rmse > _EXACT * target.std())
