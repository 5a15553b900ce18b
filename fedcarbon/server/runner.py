"""Runs the stages that fit a model, and keeps the checkpoint up to date."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from fedcarbon.aggregation.compression import Compressed
from fedcarbon.aggregation.federation import Federation
from fedcarbon.aggregation.messages import Compute, Contribute, Phase, Prepare, PrivacySpec
from fedcarbon.aggregation.path import Exchange, ServerStep, aggregate
from fedcarbon.aggregation.reducers import Result
from fedcarbon.aggregation.robust import WithoutOutliers
from fedcarbon.aggregation.stage import ROUNDS, Stage
from fedcarbon.algorithm import Algorithm
from fedcarbon.common.errors import UserError
from fedcarbon.privacy.spending import ServerContext
from fedcarbon.server.checkpoint import Checkpoint
from fedcarbon.server.rounds import RoundLoop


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
        if ROUNDS in stages:
            self.algorithm.check_rounds()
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
        ask, contributors = self._aggregate, self._contributors
        loop = RoundLoop(self.federation, self.algorithm, self.checkpoint, phase, contributors, ask, self.save)
        self.federation.announce(ROUNDS.name, loop.run())

    def _aggregate(self, stage: Stage, requests: Mapping[str, Contribute], name: str, essential: bool = True) -> Result:
        spec = PrivacySpec(self.algorithm.job.privacy, f"{self.checkpoint.phase} fit, {name}")
        return aggregate(self.federation, Exchange(stage, requests, len(requests), spec, essential), self._steps)

    @cached_property
    def _steps(self) -> list[ServerStep]:
        context = ServerContext(self.federation, self.checkpoint.privacy, self.save)
        robust = [WithoutOutliers(self.federation)] if self.algorithm.robust else []
        job = self.algorithm.job
        compresses = job.mode == "federated" and job.compression.active
        compression = [Compressed(job.compression, job.seed, lambda: self.checkpoint.phase)] if compresses else []
        return [*self.steps, *compression, *self.algorithm.privacy.server_steps(context), *robust]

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
