"""XGBoost's trees as plain arrays, which can be summed over sites, saved, and evaluated without XGBoost."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fedcarbon.state import Array

DEPTH = 4
LEAVES = 2**DEPTH
BINS = 31
_ROWS = 8192  # at a time


@dataclass(frozen=True)
class TreeGrowth:
    """How boldly trees grow. The defaults suit the noisy residuals of a forecast."""

    bins: int = BINS  # at most 255
    fewest_rows: int = 20  # in a leaf
    penalty: float = 30.0  # on a leaf's value
    fewest_columns: int = 16  # that a site's proposal is grown on; of more, it draws half
    total_rate: float = 9.0  # the sum of all the shared steps, each as a share of a full Newton step


CAUTIOUS = TreeGrowth()


def binned(inputs: Array) -> Array:
    """Unit-free inputs on a fixed, public grid, so that a split point says nothing of any site's values."""
    return (np.rint(4 * np.arcsinh(2 * inputs)).clip(-(BINS // 2), BINS // 2) + BINS // 2).astype(np.uint8)


def derivatives(misses: Array) -> tuple[Array, Array]:
    """The downhill slope of the pseudo-Huber loss, and the curvature of the parabola that bounds it."""
    curvature = 1 / np.sqrt(1 + misses**2)
    return misses * curvature, curvature


@dataclass(frozen=True)
class Forest:
    """Complete trees in heap order: a row goes from node i to 2i + 1, or to 2i + 2 if its bin reaches the threshold."""

    features: Array  # (trees, LEAVES - 1)
    thresholds: Array  # (trees, LEAVES - 1)
    values: Array  # (trees, LEAVES)

    @classmethod
    def join(cls, forests: Sequence["Forest"]) -> "Forest":
        nodes = np.zeros((0, LEAVES - 1), np.int32)
        return cls(
            np.concatenate([nodes, *(forest.features for forest in forests)]),
            np.concatenate([nodes, *(forest.thresholds for forest in forests)]),
            np.concatenate([np.zeros((0, LEAVES)), *(forest.values for forest in forests)]),
        )

    @classmethod
    def boost(
        cls,
        bins: Array,
        targets: Array,
        trees: int,
        rate: float,
        seed: int,
        columns: float = 0.5,
        growth: TreeGrowth = CAUTIOUS,
    ) -> "Forest":
        import xgboost

        if not len(bins):
            return cls.join([])
        settings = {
            "eta": rate,
            "max_depth": DEPTH,
            "min_child_weight": growth.fewest_rows,
            "lambda": growth.penalty,
            "colsample_bytree": columns,
            "base_score": 0.0,
            "seed": seed,
            "max_bin": growth.bins + 1,
            "nthread": 1,
        }

        def objective(predicted: Array, _: object) -> tuple[Array, Array]:
            slope, curvature = derivatives(targets - predicted)
            return -slope, curvature

        # Given the grid, XGBoost need not sort each column for split points, which takes longer than the trees.
        levels = np.tile(np.arange(growth.bins)[:, None], bins.shape[1])
        grid = xgboost.QuantileDMatrix(levels, max_bin=growth.bins + 1, nthread=1)
        rows = xgboost.QuantileDMatrix(bins, ref=grid, max_bin=growth.bins + 1, nthread=1)
        booster = xgboost.train(settings, rows, trees, obj=objective)
        return cls.from_json(booster.save_raw("json"), growth.bins)

    @classmethod
    def from_json(cls, model: bytes | bytearray, bins: int = BINS) -> "Forest":
        trees = json.loads(model)["learner"]["gradient_booster"]["model"]["trees"]
        features, thresholds = np.zeros((2, len(trees), LEAVES - 1), np.int32)
        values = np.zeros((len(trees), LEAVES))
        for number, tree in enumerate(trees):
            left, right, conditions = tree["left_children"], tree["right_children"], tree["split_conditions"]
            nodes = [0]
            for at in range(LEAVES - 1):
                node = nodes[at]
                split = left[node] != -1  # an early leaf goes on downwards, with all its rows on the left
                features[number, at] = tree["split_indices"][node] if split else 0
                thresholds[number, at] = np.ceil(conditions[node]) if split else bins
                nodes += [left[node], right[node]] if split else [node, node]
            values[number] = [conditions[node] for node in nodes[-LEAVES:]]  # a leaf's condition is its value
        return cls(features, thresholds, values)

    def leaves(self, bins: Array) -> Array:
        """(trees, rows)."""
        columns = np.ascontiguousarray(bins.T)
        node = np.zeros((len(self.features), len(bins)), np.uint8)
        for level in range(DEPTH):
            turn = np.zeros(node.shape, bool)
            for place in range(2**level):
                at = 2**level - 1 + place
                right = columns[self.features[:, at]] >= self.thresholds[:, at, None].astype(np.uint8)
                turn |= (node == place) & right
            node = node + node + turn
        return node

    def predict(self, bins: Array) -> Array:
        sums = np.zeros(len(bins))
        for start in range(0, len(bins), _ROWS):
            rows = slice(start, start + _ROWS)
            for values, leaves in zip(self.values, self.leaves(bins[rows]), strict=True):
                sums[rows] += values.take(leaves)
        return sums
