"""Gradient boosting over sites, from sums alone.

In each exchange a few sites take their turn to propose trees, which XGBoost grows on their own residuals. In the next,
every site sums its slopes and curvatures in each leaf. The totals give the leaf values that XGBoost would give those
trees on the pooled rows, and they are averaged, so the step does not grow with the number of sites. Proposing and
summing overlap: n exchanges add n - 1 batches of trees.
"""

from collections.abc import Sequence

import numpy as np

from fedcarbon.models.estimators.forest import CAUTIOUS, LEAVES, Forest, TreeGrowth, derivatives
from fedcarbon.state import Array, Arrays

PROPOSERS = 4  # in each exchange
TREES_PROPOSED = 3  # by each
MOST_ROWS = 3000  # that a proposal is grown on


def turns(exchange: int, participants: Sequence[str], name: str) -> list[int]:
    """The slots in which `name` proposes."""
    return [
        slot for slot in range(PROPOSERS) if participants[(exchange * PROPOSERS + slot) % len(participants)] == name
    ]


def propose(bins: Array, residuals: Array, slot: int, seed: int, growth: TreeGrowth = CAUTIOUS) -> Arrays:
    """Only the splits. One site fills each slot, so the server's sum passes them on unchanged."""
    random = np.random.default_rng(seed)
    rows = random.permutation(len(bins))[:MOST_ROWS]
    columns = np.sort(random.permutation(bins.shape[1])[: max(bins.shape[1] // 2, growth.fewest_columns)])
    forest = Forest.boost(bins[rows][:, columns], residuals[rows], TREES_PROPOSED, 0.5, seed, 1.0, growth)
    return {f"splits {slot}": np.stack([columns[forest.features], forest.thresholds])} if len(forest.features) else {}


def leaf_sums(bins: Array, residuals: Array, proposals: Arrays, growth: TreeGrowth = CAUTIOUS) -> Arrays:
    leaves = _proposed(proposals, growth).leaves(bins)
    sums = [[np.bincount(tree, weights, LEAVES) for tree in leaves] for weights in derivatives(residuals)]
    return {"leaves": np.reshape(sums, (2, len(leaves), LEAVES))}


def grown(proposals: Arrays, sums: Arrays, exchanges: int, growth: TreeGrowth = CAUTIOUS) -> Forest:
    """The trees proposed in one exchange, with the leaf values that follow from the next."""
    forest = _proposed(proposals, growth)
    if "leaves" not in sums or not len(forest.features):
        return Forest.join([])
    slopes, curvatures = sums["leaves"]
    rate = min(1.0, growth.total_rate / (exchanges - 1)) / len(forest.features)
    return Forest(forest.features, forest.thresholds, rate * slopes / (curvatures + growth.penalty))


def _proposed(proposals: Arrays, growth: TreeGrowth) -> Forest:
    splits = [proposals[key].astype(np.int32) for key in sorted(proposals) if key.startswith("splits")]
    return Forest.join(
        [
            Forest(features, limits.clip(0, growth.bins), np.zeros((len(features), LEAVES)))
            for features, limits in splits
        ]
    )
