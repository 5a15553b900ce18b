"""The stages that fit a model. Each has one shape: send, let the sites work, check, reduce, save."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from fedcarbon.aggregation.federation import Federation
from fedcarbon.aggregation.messages import Initialize, Phase, Prepare, Score, Step
from fedcarbon.common.errors import UserError
from fedcarbon.common.seeds import generator
from fedcarbon.conf.algorithms import check_privacy, model_of, strategy_of
from fedcarbon.conf.conditions import Conditions
from fedcarbon.job import AnyJob, Job, Task
from fedcarbon.models.base import ROUNDS
from fedcarbon.privacy.account import Account
from fedcarbon.privacy.settings import DP, SecAgg, privacy_of
from fedcarbon.server.channels.clear import Channel
from fedcarbon.server.checkpoint import Checkpoint
from fedcarbon.state import Array, Arrays
from fedcarbon.strategies.base import Strategy

LARGEST_WEIGHT = 1e4  # trained weights are of order one
DIVERGED = "the weights diverged, so the last good model was kept; lower strategy.server_rate or model.learning_rate"


@dataclass(frozen=True)
class SharedModel:
    """All that the federation knows. With its own data, a site that took no part can forecast from this."""

    job: Job
    task: Task
    sums: dict[str, Arrays]  # by stage
    state: Arrays  # the strategy's
    account: Account = field(default_factory=Account)

    def __post_init__(self) -> None:
        self.account.check(privacy_of(self.job.privacy))


@dataclass(frozen=True)
class Fit:
    federation: Federation
    job: AnyJob
    at: Checkpoint
    save: Callable[[], None] = lambda: None
    conditions: Conditions = field(default_factory=Conditions)

    def run(self, phase: Phase) -> None:
        """The model's stages in order, skipping what the checkpoint already holds."""
        self.at.begin(phase.name)
        self._prepare(Prepare(self.job, self.at.task, phase))
        stages = model_of(self.job).stages(self.at.task)
        for done, stage in enumerate(stages):
            self.federation.progress(f"{phase.name} fit: {stage.split()[0]}", done / len(stages))
            if stage == ROUNDS:
                self._train(phase)
            else:
                self._add_up(stage)

    def score(self) -> Arrays:
        """The errors of every participant, whether it trained or not, summed under the stages' protection."""
        return self._channel.add_up(Score(), self.federation.everyone)

    @property
    def _contributors(self) -> list[str]:
        """The other members hear the results with their next request, and do their local work then."""
        return self.job.contributors(self.federation.members)

    @property
    def _channel(self) -> Channel:
        """The protected ones load Flower's legacy server, which other runs can do without."""
        privacy, parts = privacy_of(self.job.privacy), (self.federation, self.at, self.save)
        if isinstance(privacy, DP):
            from fedcarbon.server.channels.noised import NoisedChannel

            return NoisedChannel(*parts, privacy)
        if isinstance(privacy, SecAgg):
            from fedcarbon.server.channels.masked import MaskedChannel

            return MaskedChannel(*parts, privacy)
        return Channel(*parts)

    def _prepare(self, request: Prepare) -> None:
        replies = self.federation.ask_all(request, self.federation.everyone)
        refused = [f"{site}: {reason}" for reply in replies.values() for site, reason in reply.refused.items()]
        if not any(reply.sites for reply in replies.values()):
            raise UserError(f"no site has enough data ({refused[0]}); {self.job.more_data}")
        self.federation.enrol(request, unfit=[name for name, reply in replies.items() if not reply.sites])
        if not self._contributors:
            raise UserError(f"only sites in holdout have enough data; name fewer, or {self.job.more_data}")
        check_privacy(self.job, len(self._contributors))
        for note in refused:
            self.at.ledger.note(note)

    def _add_up(self, stage: str) -> None:
        if stage not in self.at.sums:
            self.at.sums[stage] = self._channel.add_up(Step(stage), self._contributors)
            self.save()
        self.federation.announce(stage, lambda _: self.at.sums[stage])

    def _train(self, phase: Phase) -> None:
        federation, at, strategy = self.federation, self.at, strategy_of(self.job)
        strategy.check(self.job.sample_size(len(self._contributors)))
        at.state = at.state or strategy.start(self._initial_weights())
        for number in range(at.round + 1, phase.rounds + 1):
            asked = self._sample(phase, number)
            reached = [name for name in asked if not self.conditions.drops(self.job.seed, name, phase.name, number)]
            broadcasts = {name: strategy.broadcast(at.state, name) for name in reached}
            got = self._channel.gather(number, broadcasts, len(asked), strategy)
            if not federation.quorate(got.sites, len(asked)) or not _enough(strategy, got.sites):
                at.ledger.note(f"round {number}: only {got.sites} of {len(asked)} updates; the model was kept")
            elif _diverged(proposed := strategy.aggregate(at.state, got.updates) if got.updates else at.state):
                at.ledger.note(DIVERGED)
            else:
                at.state = proposed
            if got.loss is not None:
                at.ledger.losses.setdefault(phase.name, []).append(got.loss)
            at.round = number
            self.save()
            federation.progress(f"{phase.name} fit: round {number}", number / phase.rounds)
        final = at.state
        federation.announce(ROUNDS, lambda name: strategy.broadcast(final, name))

    def _sample(self, phase: Phase, number: int) -> list[str]:
        names = self._contributors
        order = generator(self.job.seed, "sample", phase.name, number).permutation(len(names))
        return sorted(names[at] for at in order[: self.job.sample_size(len(names))])

    def _initial_weights(self) -> Array:
        """Every site draws the same ones from the seed. Asking for them keeps PyTorch off the server."""
        for name in self._contributors:
            if reply := self.federation.ask({name: Initialize()}).get(name):
                return reply.weights.astype(np.float64)
        raise UserError(f"no site could start training; {self.at.ledger.notes[-1]}")


def _enough(strategy: Strategy, updates: int) -> bool:
    try:
        strategy.check(updates)
    except UserError:
        return False
    return True


def _diverged(state: Arrays) -> bool:
    finite = all(np.isfinite(array).all() for array in state.values())
    return not finite or np.abs(state["weights"]).max() > LARGEST_WEIGHT
