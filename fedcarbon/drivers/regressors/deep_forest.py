"""Deep Forest: a cascade of forests (Zhou and Feng, 2017).

Each layer has random forests and forests of extremely randomised trees. The next layer gets the features and those
forests' predictions, each row's from the trees that did not see it. Layers are added while that error falls.
"""

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

from fedcarbon.common.seeds import generator
from fedcarbon.drivers.regressors.base import FormulaRegressor
from fedcarbon.models.estimators.exports import exported
from fedcarbon.models.estimators.formulas import Formula, Stacked, Sum
from fedcarbon.state import Array


class DeepForest(FormulaRegressor):
    """Layers of forests, each of which also sees the predictions of the layer before."""

    def __init__(
        self,
        forests: int = 2,
        trees: int = 50,
        most_layers: int = 5,
        max_features: float = 0.5,
        min_samples_leaf: int = 1,
        tolerance: float = 0.01,
        random_state: int = 0,
    ) -> None:
        """A layer has `forests` of each kind, and stays if it lowers the squared error by the share `tolerance`."""
        self.forests, self.trees, self.most_layers, self.tolerance = forests, trees, most_layers, tolerance
        self.max_features, self.min_samples_leaf, self.random_state = max_features, min_samples_leaf, random_state

    def _learn(self, x: Array, y: Array) -> Formula:
        # A tree that saw a row's duplicate has seen the row, so duplicates become one row with their mean target.
        x, row = np.unique(x, axis=0, return_inverse=True)
        y = np.bincount(row, y) / np.bincount(row)
        layers: list[tuple[Formula, ...]] = []
        self.errors_: list[float] = []  # out of sample, for each layer that was kept
        inputs = x
        while len(layers) < self.most_layers:
            forests = [self._forest(len(layers), at).fit(inputs, y) for at in range(2 * self.forests)]
            unseen = np.column_stack([_out_of_bag(forest, inputs, y.mean()) for forest in forests])
            error = float(np.mean((unseen.mean(axis=1) - y) ** 2))
            if layers and error >= (1 - self.tolerance) * self.errors_[-1]:
                break
            layers.append(tuple(map(exported, forests)))
            self.errors_.append(error)
            inputs = np.hstack([x, unseen])
        width = len(layers[0])
        formula: Formula = Sum(layers[-1], (1 / width,) * width)
        for depth in reversed(range(len(layers) - 1)):
            formula = Stacked(layers[depth], formula, replaced=width if depth else 0)
        return formula

    def _forest(self, layer: int, at: int) -> RandomForestRegressor | ExtraTreesRegressor:
        return (RandomForestRegressor, ExtraTreesRegressor)[at % 2](
            self.trees,
            max_features=self.max_features,
            min_samples_leaf=self.min_samples_leaf,
            bootstrap=True,
            random_state=int(generator(self.random_state, layer, at).integers(2**31)),
        )


def _out_of_bag(forest: RandomForestRegressor | ExtraTreesRegressor, x: Array, otherwise: float) -> Array:
    """Each row's mean prediction by the trees that did not see it, or `otherwise` if all of them did."""
    sums, counts, x = np.zeros(len(x)), np.zeros(len(x)), x.astype(np.float32)
    for tree, seen in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        unseen = np.bincount(seen, minlength=len(x)) == 0
        sums[unseen] += tree.predict(x[unseen], check_input=False)
        counts += unseen
    return np.where(counts > 0, sums / np.maximum(counts, 1), otherwise)
