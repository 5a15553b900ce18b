"""A member of the federation: one site, or all of them in centralized mode."""

from dataclasses import dataclass, field, replace
from functools import singledispatchmethod
from pathlib import Path
from typing import Any

import numpy as np

from fedcarbon import __version__
from fedcarbon.aggregation import messages
from fedcarbon.client.data import ClientData, Fitted
from fedcarbon.client.gate import Gate
from fedcarbon.client.round_state import RoundState, RoundStates
from fedcarbon.client.site import SiteFiles
from fedcarbon.client.stage_cache import Prepared, recalled
from fedcarbon.common.errors import UserError
from fedcarbon.conf.algorithms import check_privacy, model_of, strategy_of
from fedcarbon.conf.conditions import Conditions
from fedcarbon.models.base import ROUNDS, Learner
from fedcarbon.privacy.filter import PrivacyFilter
from fedcarbon.privacy.ledger import BudgetLedger
from fedcarbon.privacy.settings import DP, NONE, privacy_of
from fedcarbon.state import Array, Arrays
from fedcarbon.strategies.base import Update
from fedcarbon.training.trainer import LocalTrainer


@dataclass
class ParticipantState:
    """The work of the current phase. It can be saved and loaded; if it is lost, the participant does it again."""

    setup: messages.Prepare
    learner: Any = None
    results: dict[str, Arrays] = field(default_factory=dict)  # by stage
    done: list[str] = field(default_factory=list)  # the stages whose local work is done


class Participant:
    state: ParticipantState
    conditions = Conditions()  # a simulation may set these two
    prepared: Path | None = None  # a folder in which runs share the stages that come before training

    def __init__(self, name: str, data: ClientData, folder: Path, memory: Arrays | None = None) -> None:
        """It writes only below `folder`, which is the run's. `memory` is the strategy's, from a saved run."""
        self.name, self.data = name, data
        files = SiteFiles(folder, name)
        guard = PrivacyFilter(files.work / "outbox", BudgetLedger(files.folder / "budget.json"), "this run")
        self.gate = Gate(files.folder / "sent.jsonl", guard)
        everyone = [SiteFiles(folder, one) for one in dict.fromkeys([name, *data.sites])]
        self.paths = [path for own in everyone for path in (own.work, own.folder, own.model)]  # all that it may write
        self._recalls = RoundStates(files.work, memory or {})

    def handle(self, request: messages.Request, news: messages.PendingResults) -> object:
        if isinstance(request, messages.Describe):
            return self._answer(request)
        setup = request if isinstance(request, messages.Prepare) else news.restart or self._setup
        # The gate goes by the terms, and the model by the job.
        if setup.job.privacy != (news.terms.privacy if news.terms else NONE):
            raise UserError("the message asks for other privacy than its run has")
        if setup is not request:
            self.catch_up(news)
        return self._answer(request)

    def restore(self, state: ParticipantState) -> messages.Readiness:
        job = state.setup.job
        check_privacy(job)
        self._training, refused = self.data.training(state.setup)
        self.state, self._setup, self._model, self._strategy = state, state.setup, model_of(job), strategy_of(job)
        self._adopt(state.learner)
        return messages.Readiness(tuple(self._training), refused)

    def catch_up(self, news: messages.PendingResults) -> None:
        """Takes in results, first doing the local work of any stage that was missed."""
        if news.restart and (refused := self.restore(ParticipantState(news.restart)).refused) and not self._training:
            raise UserError(next(iter(refused.values())))
        if not self._training:
            self.state.results |= news.results
            return
        for stage, result in news.results.items():
            if stage == ROUNDS:
                self.state.results[ROUNDS] = {"weights": self._personalize(result)}
                continue
            if stage not in self.state.done:
                self._step(stage)
            if self._setup.job.mode != "local":
                self.state.results[stage] = result

    @property
    def fitted(self) -> Fitted:
        return Fitted(self._setup, tuple(self._training), self._learner, self.state.results, self._last_recall().memory)

    @singledispatchmethod
    def _answer(self, request: messages.Request) -> object:
        return self.data.use(request, self.fitted)

    @_answer.register
    def _describe(self, request: messages.Describe) -> messages.Description:
        return messages.Description(self.name, __version__, self.data.fingerprint, self.data.describe())

    @_answer.register
    def _prepare(self, request: messages.Prepare) -> messages.Readiness:
        return self.restore(ParticipantState(request))

    @_answer.register
    def _contribute(self, request: messages.Step) -> messages.Statistics:
        stage, statistics = request.name, self._step(request.name)
        if not isinstance(privacy_of(self._setup.job.privacy), DP):
            return messages.Statistics(statistics)
        offered = stage in self._model.releases(self._setup.task)
        return messages.Statistics(self._learner.release(stage, statistics) if offered else {})

    @_answer.register
    def _mask(self, request: messages.Mask) -> None:
        """The gate holds the values, and answers."""

    @_answer.register
    def _initialize(self, request: messages.Initialize) -> messages.Weights:
        return messages.Weights(self._learner.objective().initial_weights())

    @_answer.register
    def _train(self, request: messages.Train) -> Update:
        recall = self._recalls.before(self._setup.phase.name, request.round)
        effort = self.conditions.effort(self._setup.job.seed, self.name, self._setup.phase.name, request.round)
        trainer = replace(self._trainer(recall, request.round, self._setup.phase.rounds), effort=effort)
        # On its own, a site's table may have other columns than the one whose first weights the server holds.
        fresh = self._setup.job.mode == "local" and not recall.memory
        broadcast = {"weights": trainer.objective.initial_weights()} if fresh else request.broadcast
        update, recall.memory = self._strategy.train(broadcast, recall.memory, trainer)
        self._recalls.keep(recall, request.round)
        return update

    def _adopt(self, saved: Any) -> None:
        self._learner: Learner = self._model.learner(self._setup.task, [*self._training.values()], saved)
        self.state.learner = self._learner.state

    def _work(self, stage: str) -> Arrays:
        setup, results = self._setup, self.state.results
        if not self.prepared or ROUNDS in results or ROUNDS not in self._model.stages(setup.task):
            return self._learner.step(stage, results)
        inputs = self.data.fingerprint, setup.job.model, setup.task, setup.phase.cutoff, stage, results
        learner = self._learner
        done = recalled(self.prepared, inputs, lambda: Prepared(learner.step(stage, results), learner.state))
        if done.learner is not self._learner.state:
            self._adopt(done.learner)
        return done.statistics

    def _step(self, stage: str) -> Arrays:
        statistics = self._work(stage)
        self.state.done.append(stage)
        if self._setup.job.mode == "local":
            self.state.results[stage] = statistics
            return {}
        return statistics

    def _last_recall(self) -> RoundState:
        return self._recalls.before(self._setup.phase.name, self._setup.phase.rounds + 1)

    def _trainer(self, recall: RoundState, number: int, rounds: int) -> LocalTrainer:
        """The learning rate holds for the first half of the rounds, and then falls towards zero."""
        phase = self._setup.phase
        rate_scale = phase.rate_scale * min(1.0, 2 * (1 - (number - 1) / rounds))
        occasion = self.name, phase.name, number
        return LocalTrainer(self._learner.objective(), recall.optimizers, rate_scale, self._setup.task.seed, occasion)

    def _personalize(self, broadcast: Arrays) -> Array:
        recall = self._last_recall()
        weights = self._strategy.personalize(broadcast, recall.memory)
        rounds = self._setup.phase.rounds + self._strategy.finetune
        for number in range(self._setup.phase.rounds + 1, rounds + 1):
            weights = self._trainer(recall, number, rounds).train(weights, track="finetune").weights
        return weights.astype(np.float32)
