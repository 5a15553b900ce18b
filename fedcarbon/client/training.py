"""A participant's side of the rounds: training, reporting losses, and the weights that it ends with."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedcarbon.aggregation import losses
from fedcarbon.aggregation.messages import Measure, Prepare, Train, Weights
from fedcarbon.algorithm import Algorithm
from fedcarbon.client.round_state import RoundState, RoundStates
from fedcarbon.client.snapshots import Snapshot, Snapshots
from fedcarbon.models.base import Learner
from fedcarbon.state import Array, Arrays
from fedcarbon.strategies.base import Update, as_arrays
from fedcarbon.training.objective import Objective, optional
from fedcarbon.training.optimizers import SCHEDULES
from fedcarbon.training.stopping import loss_to_beat, out_of_patience
from fedcarbon.training.trainer import LocalTrainer

_BUFFER = "buffer/"  # before the name of a network's buffer, which is kept beside the strategy's memory


@dataclass(frozen=True)
class SiteTraining:
    """Answers one request about the rounds of the phase that `setup` began, for the participant called `name`."""

    name: str
    algorithm: Algorithm
    setup: Prepare
    learner: Learner
    states: RoundStates

    def initialize(self) -> Weights:
        """The untrained weights."""
        masks = {"personal": self._objective.head, "normalization": optional(self._objective).normalization}
        return Weights(self._objective.initial_weights(), {name: int(mask.sum()) for name, mask in masks.items()})

    def train(self, request: Train) -> Update:
        """Trains for one round, and keeps what the next one needs."""
        kept = self.states.before(self.setup.phase.name, request.round)
        had_any = bool(kept.memory or kept.optimizers)
        trainer = self._trainer(kept, request.round, self.setup.phase.rounds, request.effort)
        update, memory = self.algorithm.strategy.train(request.broadcast, self._load(kept.memory), trainer)
        buffers = optional(self._objective).buffers
        kept.memory = as_arrays(memory) | {_BUFFER + name: array for name, array in buffers.items()}
        if had_any or kept.memory or kept.optimizers:
            self.states.keep(kept, request.round)
        return update

    def measure(self, request: Measure) -> Arrays:
        """The loss of the weights that it would forecast with now. A validated round is kept, to go back to."""
        kept = self.states.before(self.setup.phase.name, request.round + 1)
        weights = self._personalized(request.broadcast, kept.memory)
        if request.rows == "training":
            trainer = self._trainer(kept, request.round + 1, self.setup.phase.rounds)
            return losses.encode(trainer.loss(weights), self._objective.rows)
        loss, rows = self._validation_loss(weights)
        if self.algorithm.sites_choose_round:
            best = self._own_best(request.round - 1)
            if not best or not out_of_patience(self.algorithm.job.validation, best.round, request.round - 1):
                bar = loss if request.round else loss_to_beat(loss, rows, self.setup.task.horizon)
                self._snapshots.add(Snapshot(request.round, bar, kept.memory, weights), best.round if best else 0)
        else:
            self._snapshots.add(Snapshot(request.round, loss, kept.memory), request.best or 0)
        return losses.encode(loss, rows)

    def finish(self, result: Arrays) -> Arrays:
        """From the server's `result` of the rounds, the `weights` to forecast with, and any buffers by their names."""
        phase, broadcast = self.setup.phase, dict(result)
        kept, best = self.final_state(), broadcast.pop(losses.BEST_ROUND, None)
        if best is None:
            chosen = self._own_best(phase.rounds) if self.algorithm.sites_choose_round else None
        else:
            chosen = [Snapshot(0, 0.0, {}), *self._snapshots.until(int(best))][-1]
        if chosen and (chosen.memory or kept.memory):
            kept.memory = chosen.memory
            self.states.keep(kept, phase.rounds + 1)  # for the next phase, and the saved model
        weights = self._personalized(broadcast, kept.memory)
        weights = self._finetuned(chosen.weights if chosen and chosen.weights is not None else weights, kept)
        return optional(self._objective).forecast_buffers(weights) | {"weights": weights}

    def final_state(self) -> RoundState:
        """What it has after the rounds; once `finish` has been called, that is what it had at the best one."""
        return self.states.before(self.setup.phase.name, self.setup.phase.rounds + 2)

    @cached_property
    def _objective(self) -> Objective:
        job = self.algorithm.job
        held_out = job.validation.share if self.algorithm.validates else 0.0
        return optional(self.learner.objective()).configured(job.client, held_out)

    @property
    def _snapshots(self) -> Snapshots:
        return Snapshots(self.states.folder / "snapshots", self.setup.phase.name)

    def _own_best(self, until: int) -> Snapshot | None:
        return min(self._snapshots.until(until), key=lambda snapshot: snapshot.loss, default=None)

    def _validation_loss(self, weights: Array) -> tuple[float, int]:
        loss, rows = optional(self._objective).validation_loss(weights)
        return float(np.fmin(loss, losses.LARGEST_LOSS)), rows

    def _load(self, memory: Arrays) -> Arrays:
        """Hands the network its buffers, and returns the strategy's part of the `memory`."""
        buffers = {key.removeprefix(_BUFFER): array for key, array in memory.items() if key.startswith(_BUFFER)}
        optional(self._objective).load_buffers(buffers)
        return {key: array for key, array in memory.items() if not key.startswith(_BUFFER)}

    def _personalized(self, broadcast: Arrays, memory: Arrays) -> Array:
        return self.algorithm.strategy.personalize(broadcast, self._load(memory)).astype(np.float32)

    def _finetuned(self, weights: Array, kept: RoundState) -> Array:
        """After `strategy.finetune` rounds alone; or after fewer, if that is better on validation."""
        first = self.setup.phase.rounds + 1
        last = first + self.algorithm.strategy.finetune - 1
        validates = self.algorithm.validates and last >= first
        best, least = (
            weights,
            loss_to_beat(*self._validation_loss(weights), self.setup.task.horizon) if validates else 0.0,
        )
        for number in range(first, last + 1):
            weights = self._trainer(kept, number, last).train(weights, track="finetune").weights
            loss = self._validation_loss(weights)[0] if validates else 0.0
            if loss <= least:
                best, least = weights, loss
        return best

    def _trainer(self, kept: RoundState, number: int, rounds: int, effort: float = 1.0) -> LocalTrainer:
        phase, client = self.setup.phase, self.algorithm.job.client
        rate_scale = phase.rate_scale * SCHEDULES[client.schedule]((number - 1) / rounds)
        occasion = self.name, phase.name, number
        return LocalTrainer(
            self._objective, kept.optimizers, rate_scale, self.setup.task.seed, occasion, effort, client
        )
