"""A member of the federation: one site, or all of them in centralized mode."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from fedcarbon import __version__
from fedcarbon.aggregation import messages
from fedcarbon.aggregation.factors import factor_stage
from fedcarbon.aggregation.losses import VALIDATION
from fedcarbon.aggregation.reducers import Result
from fedcarbon.aggregation.stage import ROUNDS, Stage
from fedcarbon.algorithm import Resolver
from fedcarbon.client.data import ClientData, Fitted
from fedcarbon.client.gate import Gate
from fedcarbon.client.round_state import RoundStates
from fedcarbon.client.site import SiteFiles
from fedcarbon.client.stage_cache import StageOutput, cached
from fedcarbon.client.training import SiteTraining
from fedcarbon.common.errors import UserError
from fedcarbon.models.base import Learner
from fedcarbon.privacy.filter import PrivacyFilter
from fedcarbon.privacy.ledger import BudgetLedger
from fedcarbon.state import Arrays, convert


@dataclass
class ParticipantState:
    """The work of the current phase. It can be saved and loaded; if it is lost, the participant does it again."""

    setup: messages.Prepare
    learner: Any = None
    results: dict[str, Result] = field(default_factory=dict)  # by stage
    done: list[str] = field(default_factory=list)  # the stages whose local work is done


class Participant:
    """Answers the server's requests from its own data.

    Args:
        name: What the server knows it by.
        data: The sites that it holds.
        folder: The run's. The participant writes only below it.
        resolver: Gives the model, strategy and privacy that a request names.
        memory: The strategy's, from a saved run.
    """

    state: ParticipantState
    stage_cache: Path | None = None  # a folder in which several runs share the stages that come before training

    def __init__(
        self, name: str, data: ClientData, folder: Path, resolver: Resolver, memory: Arrays | None = None
    ) -> None:
        self.name, self.data, self._resolver = name, data, resolver
        files = SiteFiles(folder, name)
        ledger = BudgetLedger(files.folder / "budget.json")
        privacy = PrivacyFilter(resolver.privacy, files.work / "outbox", ledger, "this run")
        self.gate = Gate(files.folder / "sent.jsonl", privacy)
        everyone = [SiteFiles(folder, one) for one in dict.fromkeys([name, *data.sites])]
        self.paths = [path for own in everyone for path in (own.work, own.folder, own.model)]  # all that it may write
        self._round_states = RoundStates(files.work, memory or {})

    def handle(self, request: messages.Request, pending: messages.PendingResults) -> object:
        """Takes in the `pending` results, and returns the reply to `request`, which has yet to pass the gate."""
        if isinstance(request, messages.Describe):
            return messages.Description(self.name, __version__, self.data.fingerprint, self.data.describe())
        setup = request if isinstance(request, messages.Prepare) else pending.restart or self.state.setup
        # The gate goes by the spec, and the model by the job.
        if setup.job.privacy != pending.spec.privacy:
            raise UserError("the message asks for other privacy than its run has")
        if setup is request:
            return self.restore(ParticipantState(setup))
        self.catch_up(pending)
        match request:
            case messages.Compute():
                stage = self._stages[request.stage]
                return self._offer(stage.given(self.state.results), self._compute(stage))
            case messages.Train():
                update_format = self._algorithm.privacy.update_format(self._algorithm.strategy)
                return messages.Contribution(update_format.encode(self._rounds.train(request)))
            case messages.Measure():
                return self._offer(VALIDATION, self._rounds.measure(request))
            case messages.Evaluate():
                return self._offer(self.data.score_stage, self.data.evaluate(request, self.fitted))
            case messages.ShareSurprises():
                return self._offer(factor_stage(request.factors), self.data.surprises(request, self.fitted))
            case messages.Initialize():
                return self._rounds.initialize()
            case messages.Conclude():
                self.data.conclude(request, self.fitted)
                return messages.Readiness(tuple(self._training), {})
        return None  # a request of a privacy step, which answers it at the gate

    def restore(self, state: ParticipantState) -> messages.Readiness:
        """Begins a phase, or takes it up where `state` left it. Returns which sites have enough data for it."""
        algorithm = self._resolver.algorithm(state.setup.job)
        algorithm.check()
        state.setup = replace(state.setup, task=convert(self.data.task_type, state.setup.task))
        self._training, refused = self.data.training(algorithm, state.setup)
        self.state, self._algorithm = state, algorithm
        self._stages = {stage.name: stage for stage in algorithm.stages(state.setup.task)}
        self._adopt(state.learner)
        return messages.Readiness(tuple(self._training), refused)

    def catch_up(self, pending: messages.PendingResults) -> None:
        """Takes in results, first doing the local work of any stage that was missed."""
        if pending.restart:
            refused = self.restore(ParticipantState(pending.restart)).refused
            if refused and not self._training:
                raise UserError(next(iter(refused.values())))
        if not self._training:
            self.state.results |= pending.results
            return
        for name, result in pending.results.items():
            stage = self._stages[name]
            if stage == ROUNDS:
                result = Result(self._rounds.finish(result.arrays))
            elif name not in self.state.done:
                self._compute(stage)
            if not stage.local:
                self.state.results[name] = result

    @property
    def fitted(self) -> Fitted:
        """The fit, once all its stages have their results."""
        setup, memory = self.state.setup, self._rounds.final_state().memory
        return Fitted(self._algorithm, setup.task, tuple(self._training), self._learner, self.state.results, memory)

    def _offer(self, stage: Stage, statistics: Arrays) -> messages.Contribution:
        release = partial(self._learner.release, stage, statistics)
        return messages.Contribution(self._algorithm.privacy.payload(stage, statistics, release))

    def _compute(self, stage: Stage) -> Arrays:
        """Does a stage's local work, and returns what may be shared of it."""
        statistics = self._step(stage)
        self.state.done.append(stage.name)
        if stage.local:
            self.state.results[stage.name] = Result(statistics)
            return {}
        return statistics

    def _step(self, stage: Stage) -> Arrays:
        setup, results, learner = self.state.setup, self.state.results, self._learner
        before_rounds = ROUNDS.name in self._stages and ROUNDS.name not in results
        if not self.stage_cache or not before_rounds:
            return learner.step(stage, results)
        inputs = self.data.fingerprint, repr(self._algorithm.model), setup.task, setup.phase.cutoff, stage.name, results
        output = cached(self.stage_cache, inputs, lambda: StageOutput(learner.step(stage, results), learner.state))
        if output.learner is not learner.state:
            self._adopt(output.learner)
        return output.statistics

    def _adopt(self, saved: Any) -> None:
        histories = [*self._training.values()]
        self._learner: Learner = self._algorithm.model.learner(self.state.setup.task, histories, saved)
        self.state.learner = self._learner.state

    @property
    def _rounds(self) -> SiteTraining:
        return SiteTraining(self.name, self._algorithm, self.state.setup, self._learner, self._round_states)
