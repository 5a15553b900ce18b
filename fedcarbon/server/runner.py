"""Runs the stages that fit a model, and keeps the checkpoint up to date."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedcarbon.aggregation.federation import Federation
from fedcarbon.aggregation.messages import Compute, Contribute, Initialize, Phase, Prepare, PrivacySpec, Train
from fedcarbon.aggregation.path import Exchange, ServerStep, aggregate
from fedcarbon.aggregation.reducers import InvalidResult, Result, TooFewSites
from fedcarbon.aggregation.robust import WithoutOutliers
from fedcarbon.aggregation.stage import ROUNDS, Stage
from fedcarbon.algorithm import Algorithm
from fedcarbon.common.errors import UserError
from fedcarbon.common.seeds import generator
from fedcarbon.privacy.spending import ServerContext
from fedcarbon.server.checkpoint import Checkpoint
from fedcarbon.state import Array


@dataclass(frozen=True)
class StageRunner:
    """Fits `algorithm` across a federation.

    Attributes:
        checkpoint: Holds the task and all results so far. Work that it already has is skipped.
        more_data: The advice to give where the sites have too little data.
        save: Writes the checkpoint; called after every exchange.
        steps: Go around each exchange, outside those of privacy.
    """

    federation: Federation
    algorithm: Algorithm
    checkpoint: Checkpoint
    more_data: str
    save: Callable[[], None] = lambda: None
    steps: Sequence[ServerStep] = ()

    def fit(self, phase: Phase) -> None:
        """Runs the model's stages in order."""
        self.checkpoint.begin(phase.name)
        self._prepare(Prepare(self.algorithm.job, self.checkpoint.task, phase))
        stages = self.algorithm.stages(self.checkpoint.task)
        for done, stage in enumerate(stages):
            self.federation.progress(f"{phase.name} fit: {stage.name}", done / len(stages))
            if stage == ROUNDS:
                self._train(phase)
            else:
                self._compute(stage)

    def ask(self, stage: Stage, requests: Mapping[str, Contribute]) -> Result:
        """Runs a stage that is none of the model's, such as its scores, under the same steps as those."""
        return self._aggregate(stage, requests, stage.name)

    def _compute(self, stage: Stage) -> None:
        results = self.checkpoint.results
        if stage.name not in results:
            requests = dict.fromkeys(self._contributors, Compute(stage.name))
            results[stage.name] = self._aggregate(stage.given(results), requests, stage.name)
            self.save()
        self.federation.announce(stage.name, lambda _: results[stage.name])

    def _train(self, phase: Phase) -> None:
        checkpoint, strategy = self.checkpoint, self.algorithm.strategy
        strategy.check(self.algorithm.sample_size(len(self._contributors)))
        checkpoint.state = checkpoint.state or strategy.start(self._initial_weights())
        update_format = self.algorithm.privacy.update_format(strategy)
        for number in range(checkpoint.round + 1, phase.rounds + 1):
            sites = self._sample(phase, number)
            requests = {site: Train(number, strategy.broadcast(checkpoint.state, site)) for site in sites}
            stage = update_format.stage(strategy, checkpoint.state)
            try:
                result = self._aggregate(stage, requests, f"round {number}", essential=False)
            except TooFewSites as few:
                checkpoint.ledger.note(f"round {number}: only {few.sites} of {len(sites)} updates; the model was kept")
            except InvalidResult as invalid:
                checkpoint.ledger.note(str(invalid))
            else:
                checkpoint.state = result.arrays
                self._record_loss(phase, number, result.loss)
            checkpoint.round = number
            self.save()
            self.federation.progress(f"{phase.name} fit: round {number}", number / phase.rounds)
        final = checkpoint.state
        self.federation.announce(ROUNDS.name, lambda site: Result(strategy.broadcast(final, site)))

    def _aggregate(self, stage: Stage, requests: Mapping[str, Contribute], name: str, essential: bool = True) -> Result:
        spec = PrivacySpec(self.algorithm.job.privacy, f"{self.checkpoint.phase} fit, {name}")
        return aggregate(self.federation, Exchange(stage, requests, len(requests), spec, essential), self._steps)

    @cached_property
    def _steps(self) -> list[ServerStep]:
        context = ServerContext(self.federation, self.checkpoint.privacy, self.save)
        robust = [WithoutOutliers(self.federation)] if self.algorithm.robust else []
        return [*self.steps, *self.algorithm.privacy.server_steps(context), *robust]

    @property
    def _contributors(self) -> list[str]:
        """The members that are asked. The others get the results with their next request, and do their work then."""
        return self.algorithm.contributors(self.federation.members)

    def _prepare(self, request: Prepare) -> None:
        replies = self.federation.ask_all(request, self.federation.everyone)
        refused = [f"{site}: {reason}" for reply in replies.values() for site, reason in reply.refused.items()]
        if not any(reply.sites for reply in replies.values()):
            raise UserError(f"no site has enough data ({refused[0]}); {self.more_data}")
        self.federation.enrol(request, unfit=[name for name, reply in replies.items() if not reply.sites])
        if not self._contributors:
            raise UserError(f"only sites in holdout have enough data; name fewer, or {self.more_data}")
        self.algorithm.check(len(self._contributors))
        for note in refused:
            self.checkpoint.ledger.note(note)

    def _sample(self, phase: Phase, number: int) -> list[str]:
        names = self._contributors
        order = generator(self.algorithm.job.seed, "sample", phase.name, number).permutation(len(names))
        return sorted(names[at] for at in order[: self.algorithm.sample_size(len(names))])

    def _record_loss(self, phase: Phase, number: int, loss: float | None) -> None:
        """Earlier rounds that had no result get NaN."""
        if loss is not None:
            losses = self.checkpoint.ledger.losses.setdefault(phase.name, [])
            losses += [math.nan] * (number - 1 - len(losses)) + [loss]

    def _initial_weights(self) -> Array:
        """Asks a site for them, which keeps PyTorch off the server. Every site draws the same ones from the seed."""
        for name in self._contributors:
            replies = self.federation.ask({name: Initialize()})
            if replies:
                return replies[name].weights.astype(np.float64)
        raise UserError(f"no site could start training; {self.checkpoint.ledger.notes[-1]}")
