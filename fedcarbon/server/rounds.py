"""The round loop: select, train, aggregate, validate, save."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Protocol

import numpy as np

from fedcarbon.aggregation import losses
from fedcarbon.aggregation.federation import Federation
from fedcarbon.aggregation.messages import Contribute, Initialize, Measure, Phase, Train
from fedcarbon.aggregation.reducers import InvalidResult, Result, TooFewSites
from fedcarbon.aggregation.stage import Stage
from fedcarbon.algorithm import Algorithm
from fedcarbon.common.errors import UserError
from fedcarbon.common.seeds import generator
from fedcarbon.server.checkpoint import Checkpoint
from fedcarbon.server.history import COLUMNS, Columns, Round, RoundProgress
from fedcarbon.state import Array, Arrays
from fedcarbon.strategies.base import Cohort, Plan, as_arrays
from fedcarbon.training.stopping import loss_to_beat, out_of_patience

UNTRAINED = "no round beat the untrained weights on validation, so those were kept; history.csv has the losses"
_BEST_STATE = losses.VALIDATION.name  # among the checkpoint's results, while the rounds go on


class Ask(Protocol):
    def __call__(self, stage: Stage, requests: Mapping[str, Contribute], name: str, essential: bool) -> Result:
        """Runs one exchange along the aggregation path. Its `name` is unique in the phase."""


@dataclass(frozen=True)
class RoundLoop:
    """Trains the shared weights for one `phase` among the `contributors`, going on from the `checkpoint`."""

    federation: Federation
    algorithm: Algorithm
    checkpoint: Checkpoint
    phase: Phase
    contributors: Sequence[str]
    ask: Ask
    save: Callable[[], None]
    _sent: dict[str, tuple[Array, Array]] = field(default_factory=dict)  # the latest broadcast, and its float32 copy

    def run(self) -> Callable[[str], Result]:
        """Leaves the state of the best round in the checkpoint. Returns what each participant is told of it."""
        checkpoint, phase, strategy = self.checkpoint, self.phase, self.algorithm.strategy
        strategy.check(self._sampled)
        checkpoint.state = checkpoint.state or self._start()
        if self.algorithm.validates and not checkpoint.round and not self._history:
            self._close(Round(phase.name, 0), time.perf_counter())
        while checkpoint.round < phase.rounds:
            started, number = time.perf_counter(), checkpoint.round + 1
            self._close(self._train(number), started)
            self.federation.progress(f"{phase.name} fit: round {number}", number / phase.rounds)
        best, told = self._best, {}
        if best is not None:
            checkpoint.state = checkpoint.results.pop(_BEST_STATE, Result(checkpoint.state)).arrays
            told[losses.BEST_ROUND] = np.array(best)
            if phase.name == "backtest":
                self._note(strategy.caveat(self._plan(best, {})) if best else UNTRAINED)
        final = checkpoint.state
        return lambda site: Result(self._broadcast(final, site) | told)

    def _start(self) -> Arrays:
        """Asks a site for the untrained weights, which keeps PyTorch off the server. All sites draw the same ones."""
        for name in self.contributors:
            reply = self.federation.ask({name: Initialize()}).get(name)
            if reply:
                self._note(self.algorithm.strategy.caveat(self._plan(self.phase.rounds, reply.layers)))
                return as_arrays(self.algorithm.strategy.start(reply.weights.astype(np.float64)))
        raise UserError(f"no site could start training; {self.checkpoint.ledger.notes[-1]}")

    def _train(self, number: int) -> Round:
        checkpoint, strategy, before = self.checkpoint, self.algorithm.strategy, self._traffic()
        polls: list[Result] = []
        sites = self._select(number, polls)
        requests = {site: Train(number, self._broadcast(checkpoint.state, site)) for site in sites}
        stage = self.algorithm.privacy.update_format(strategy).stage(strategy, checkpoint.state)
        result = Result(checkpoint.state)
        try:
            result = self.ask(stage, requests, f"round {number}", essential=False)
        except TooFewSites as few:
            self._note(f"round {number}: only {few.sites} of {len(sites)} updates; the model was kept")
        except InvalidResult as invalid:
            self._note(str(invalid))
        checkpoint.state = result.arrays
        self._sent.clear()  # a strategy may have changed the same arrays in place
        loss = math.nan if result.loss is None else result.loss
        if result.loss is not None:
            earlier = checkpoint.ledger.losses.setdefault(self.phase.name, [])
            earlier += [math.nan] * (number - 1 - len(earlier)) + [loss]
        down, up = self._traffic() - before
        waited = math.nan if result.seconds is None else sum(one.seconds or 0.0 for one in (*polls, result))
        return Round(self.phase.name, number, len(sites), loss, bytes_down=down, bytes_up=up, simulated_seconds=waited)

    def _select(self, number: int, polls: list[Result]) -> list[str]:
        random = generator(self.algorithm.job.seed, "sample", self.phase.name, number)
        cohort = Cohort(tuple(self.contributors), self._sampled, random, partial(self._poll, number, polls))
        sites = set(self.algorithm.strategy.select(self.checkpoint.state, cohort))
        if not sites or not sites <= set(self.contributors):
            raise UserError(f"the strategy selected {sorted(sites)}; make it return one or more of cohort.names")
        return sorted(sites)

    def _poll(self, number: int, polls: list[Result], sites: Sequence[str]) -> dict[str, float]:
        """The training losses of `sites` before the round `number`. The exchange is added to `polls`."""
        if self.algorithm.privacy.hides_sites:
            raise UserError("the strategy asks for each site's loss, which this privacy withholds; leave one out")
        state = self.checkpoint.state
        requests = {site: Measure(number - 1, self._broadcast(state, site), "training") for site in sites}
        try:
            polls.append(self.ask(losses.LOSSES, requests, f"losses {number}.{len(polls)}", essential=False))
        except TooFewSites:
            return {}
        return {site: float(loss) for site, loss in polls[-1].items()}

    def _close(self, done: Round, started: float) -> None:
        """Validates the round if that is due, records it, decides whether to go on, and saves."""
        checkpoint, settings, progress = self.checkpoint, self.algorithm.job.validation, self.federation.progress
        if self.algorithm.validates and (done.round % settings.every == 0 or done.round == self.phase.rounds):
            done = self._validated(done)
        done = replace(done, seconds=time.perf_counter() - started, weights=checkpoint.state["weights"].copy())
        history = checkpoint.ledger.history.setdefault(self.phase.name, {column: [] for column in COLUMNS})
        for column, value in done.numbers().items():
            history[column].append(float(value))
        best = self._best
        if best == done.round:
            checkpoint.results[_BEST_STATE] = Result(checkpoint.state)
        stopped = isinstance(progress, RoundProgress) and progress.after(done)
        if stopped or (best is not None and out_of_patience(settings, best, done.round)):
            checkpoint.round = self.phase.rounds
        else:
            checkpoint.round = done.round
        self.save()

    def _validated(self, done: Round) -> Round:
        """The round with the sites' validation loss, unless that is withheld or too few answer."""
        number, state, best, before = done.round, self.checkpoint.state, self._best, self._traffic()
        requests = {site: Measure(number, self._broadcast(state, site), best=best) for site in self.contributors}
        trimmed = self.algorithm.robust and not self.algorithm.privacy.hides_sites
        stage = losses.ROBUST_VALIDATION if trimmed else losses.VALIDATION
        try:
            result = self.ask(stage, requests, f"validation {number}", essential=False)
        except TooFewSites:
            result = Result()
        if result.loss is not None:
            done = replace(done, validation_loss=result.loss, validation_rows=round(float(result[losses.ROWS])))
        return replace(done, bytes_validation=(self._traffic() - before).sum())

    def _broadcast(self, state: Arrays, site: str) -> Arrays:
        """Sites train in single precision, so more would only double the traffic."""
        arrays = as_arrays(self.algorithm.strategy.broadcast(state, site))
        for key, array in arrays.items():
            if array.ndim and array.dtype == float:
                if self._sent.get(key, [None])[0] is not array:  # most strategies send all sites the same one
                    self._sent[key] = array, array.astype(np.float32)
                arrays[key] = self._sent[key][1]
        return arrays

    def _traffic(self) -> np.ndarray:
        """The bytes down and up so far. Sites on their own need none, and pooled data has no such figure."""
        ledger, mode = self.checkpoint.ledger, self.algorithm.job.mode
        counts = {"federated": 1.0, "local": 0.0, "centralized": math.nan}[mode]
        return counts * np.array([ledger.bytes_to_sites, ledger.bytes_from_sites])

    @property
    def _history(self) -> Columns:
        return self.checkpoint.ledger.history.get(self.phase.name, {})

    @property
    def _best(self) -> int | None:
        """The round with the least validation loss so far, if the choice is the server's."""
        found = np.array(self._history.get("validation_loss", []))
        if self.algorithm.sites_choose_round or np.isnan(found).all():
            return None
        if self._history["round"][0] == 0:
            found[0] = loss_to_beat(found[0], self._history["validation_rows"][0], self.checkpoint.task.horizon)
        return int(self._history["round"][np.nanargmin(found)])

    @property
    def _sampled(self) -> int:
        return self.algorithm.sample_size(len(self.contributors))

    def _plan(self, rounds: int, layers: Mapping[str, int]) -> Plan:
        return Plan(rounds, len(self.contributors), self._sampled, layers)

    def _note(self, text: str) -> None:
        if text:
            self.checkpoint.ledger.note(text)
