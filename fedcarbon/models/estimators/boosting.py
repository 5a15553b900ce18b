"""Gradient boosting over sites, from sums alone.

In each exchange a few sites take their turn to propose trees, which XGBoost grows on their own residuals. In the next,
every site sums its slopes and curvatures in each leaf. The totals give the leaf values that XGBoost would give those
trees on the pooled rows, and they are averaged, so the step does not grow with the number of sites. Proposing and
summing overlap: n exchanges add n - 1 batches of trees.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fedcarbon.aggregation.reducers import Result, Results
from fedcarbon.aggregation.schema import LARGEST, ArraySpec, Schema
from fedcarbon.aggregation.stage import Stage
from fedcarbon.models.estimators.forest import CAUTIOUS, LEAVES, Forest, TreeGrowth, derivatives
from fedcarbon.state import Array, Arrays

LEAF_SUMS = "leaves"
PROPOSERS = 4  # in each exchange
TREES_PROPOSED = 3  # by each
MOST_ROWS = 3000  # that a proposal is grown on


@dataclass(frozen=True, kw_only=True)
class BoostingStage(Stage):
    """One exchange of shared boosting: leaf sums for the last exchange's trees, and proposals for the next.

    Attributes:
        number: Counts the exchanges from zero.
        proposers: The participant that may fill each slot. There are none in the last exchange.
        inputs: Finds the number of the trees' input columns in the earlier results.
    """

    number: int
    proposers: tuple[str, ...]
    inputs: Callable[[Results], int]
    growth: TreeGrowth = CAUTIOUS

    def given(self, results: Results) -> Stage:
        highest = np.array([self.inputs(results) - 1, self.growth.bins])[:, None, None]
        splits = ArraySpec((2, TREES_PROPOSED, LEAVES - 1), low=0, high=highest, whole=True)
        arrays = {_slot_name(slot): replace(splits, sender=sender) for slot, sender in enumerate(self.proposers)}
        if self.number:
            trees = len(_proposed(results[stage_name(self.number - 1)]).features)
            arrays[LEAF_SUMS] = ArraySpec((2, trees, LEAVES), low=np.array([-LARGEST, 0])[:, None, None], required=True)
        return replace(self, schema=Schema({**self.schema.arrays, **arrays}))


def stage_name(number: int) -> str:
    """The name of an exchange's stage, and so of its result."""
    return f"trees {number}"


def in_turn(number: int, participants: Sequence[str]) -> tuple[str, ...]:
    """The proposers of an exchange, where the participants take turns."""
    return tuple(participants[(number * PROPOSERS + slot) % len(participants)] for slot in range(PROPOSERS))


def propose(bins: Array, residuals: Array, slot: int, seed: int, growth: TreeGrowth = CAUTIOUS) -> Arrays:
    """Grows trees on `bins` (rows, inputs) and `residuals` (rows,). Returns only their splits, named for `slot`."""
    random = np.random.default_rng(seed)
    rows = random.permutation(len(bins))[:MOST_ROWS]
    columns = np.sort(random.permutation(bins.shape[1])[: max(bins.shape[1] // 2, growth.fewest_columns)])
    forest = Forest.boost(bins[rows][:, columns], residuals[rows], TREES_PROPOSED, 0.5, seed, 1.0, growth)
    return {_slot_name(slot): np.stack([columns[forest.features], forest.thresholds])} if len(forest.features) else {}


def leaf_sums(bins: Array, residuals: Array, proposals: Result) -> Arrays:
    """The sums of the loss's slopes and curvatures in each leaf of the proposed trees, as (2, trees, leaves)."""
    leaves = _proposed(proposals).leaves(bins)
    sums = [[np.bincount(tree, weights, LEAVES) for tree in leaves] for weights in derivatives(residuals)]
    return {LEAF_SUMS: np.reshape(sums, (2, len(leaves), LEAVES))}


def grown(proposals: Result, sums: Result, exchanges: int, growth: TreeGrowth = CAUTIOUS) -> Forest:
    """The trees proposed in one exchange, with the leaf values that follow from the next."""
    forest = _proposed(proposals)
    if LEAF_SUMS not in sums or not len(forest.features):
        return Forest.join([])
    slopes, curvatures = sums[LEAF_SUMS]
    rate = min(1.0, growth.total_rate / (exchanges - 1)) / len(forest.features)
    return Forest(forest.features, forest.thresholds, rate * slopes / (curvatures + growth.penalty))


def _slot_name(slot: int) -> str:
    return f"splits {slot}"


def _proposed(proposals: Result) -> Forest:
    """The proposed trees, with leaf values of zero. Splits are the only arrays of their shape in a result."""
    arrays = [proposals[key] for key in sorted(proposals)]
    splits = [array.astype(np.int32) for array in arrays if array.shape == (2, TREES_PROPOSED, LEAVES - 1)]
    return Forest.join([Forest(pair[0], pair[1], np.zeros((TREES_PROPOSED, LEAVES))) for pair in splits])
