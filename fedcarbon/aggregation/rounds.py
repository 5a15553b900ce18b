"""A round of training as a stage, whose reducer is the strategy."""

from dataclasses import dataclass

import numpy as np

from fedcarbon.aggregation.reducers import Gather, InvalidResult, Result, Sum, Sums, TooFewSites
from fedcarbon.aggregation.schema import ArraySpec, Schema
from fedcarbon.aggregation.stage import ROUNDS, Stage
from fedcarbon.common.errors import UserError
from fedcarbon.state import Arrays
from fedcarbon.strategies.base import Strategy, Update, Updates, as_arrays, shares

LARGEST_WEIGHT = 1e4  # trained weights are of order one
DIVERGED = "the weights diverged, so the last good model was kept; lower strategy.server_rate or model.learning_rate"
# What a site reports beside its strategy's arrays.
ROWS, STEPS, LOSS = "training rows", "training steps", "training loss"
SECONDS = "simulated seconds"  # which a simulation's clock adds at the server
COUNTS = {
    ROWS: ArraySpec((), low=1, whole=True, required=True),
    STEPS: ArraySpec((), low=1, whole=True, required=True),
    LOSS: ArraySpec((), low=0, required=True),
}


@dataclass(frozen=True)
class UpdateFormat:
    """How a site's `Update` travels, which depends on what the server may learn.

    Attributes:
        summed: Whether the server gets only the mean update.
        counts: Whether sites report their rows, steps and loss. If not, all sites count alike.
    """

    summed: bool = False
    counts: bool = True

    def encode(self, update: Update) -> Arrays:
        """The arrays that a site sends for `update`."""
        if not self.counts:
            return update.arrays
        arrays = update.arrays | {STEPS: np.array(update.steps), LOSS: np.array(update.loss)}
        if self.summed:
            arrays = {key: np.asarray(update.rows * array.astype(np.float64)) for key, array in arrays.items()}
        return arrays | {ROWS: np.array(update.rows)}

    def stage(self, strategy: Strategy, state: Arrays) -> Stage:
        """The stage of one round. Its result is the strategy's next `state`."""
        arrays = {key: ArraySpec(shape, required=True) for key, shape in strategy.shapes(state).items()}
        reducer = MeanUpdate(strategy, state) if self.summed else EachUpdate(strategy, state)
        return Stage(ROUNDS.name, Schema(arrays | (COUNTS if self.counts else {})), reducer)


@dataclass(frozen=True)
class StrategyReducer:
    """The base of the reducers that hand a round's updates to the strategy."""

    strategy: Strategy
    state: Arrays

    def _step(self, updates: Updates, sites: int, has_loss: bool) -> Result:
        try:
            self.strategy.check(sites)
        except UserError as error:
            raise TooFewSites(sites) from error
        state = as_arrays(self.strategy.aggregate(self.state, updates))
        if not np.abs(state["weights"]).max() <= LARGEST_WEIGHT:
            raise InvalidResult(DIVERGED)
        loss = float((shares(updates) * [update.loss for update in updates.values()]).sum())
        seconds = self.strategy.waited(self.state, state, updates)
        return Result(state, loss=loss if has_loss else None, seconds=seconds or None)


@dataclass(frozen=True)
class EachUpdate(StrategyReducer, Gather):
    """Shows the strategy every site's update."""

    def finalize(self, partial: dict[str, Arrays]) -> Result:
        updates = {site: _update(arrays) for site, arrays in partial.items()}
        return self._step(updates, len(updates), all(LOSS in arrays for arrays in partial.values()))


@dataclass(frozen=True)
class MeanUpdate(StrategyReducer, Sum):
    """Shows the strategy one update, which is the mean of all the sites'."""

    def finalize(self, partial: Sums) -> Result:
        weight = partial.arrays.get(ROWS, partial.sites)
        if not partial.arrays or not weight > 0:
            raise TooFewSites(0)
        mean = _update({key: array / weight for key, array in partial.arrays.items()})
        return self._step({"mean": mean}, partial.sites, LOSS in partial.arrays)


def _update(arrays: Arrays) -> Update:
    own = {key: array for key, array in arrays.items() if key not in (*COUNTS, SECONDS)}
    rows, steps = int(arrays.get(ROWS, 1)), int(arrays.get(STEPS, 1))
    return Update(own, rows, steps, float(arrays.get(LOSS, 0.0)), float(arrays.get(SECONDS, 0.0)))
