"""A member of the federation: one site, or all of them in centralized mode."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, singledispatchmethod
from pathlib import Path
from typing import Any

import numpy as np

from fedcarbon import __version__
from fedcarbon.client.gate import Gate
from fedcarbon.client.guard import Guard
from fedcarbon.client.prepared import Prepared, recalled
from fedcarbon.client.recall import Recall, Recalls
from fedcarbon.client.site import Site, SiteFiles
from fedcarbon.client.training import LocalTrainer
from fedcarbon.conditions import Conditions
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.datasets.stored import fingerprint
from fedcarbon.errors import UserError
from fedcarbon.evaluation.intervals import Errors
from fedcarbon.models.base import ROUNDS, Forecaster, Learner
from fedcarbon.privacy.ledger import BudgetLedger
from fedcarbon.privacy.settings import DP, NONE, privacy_of, protects
from fedcarbon.protocol import messages
from fedcarbon.protocol.rules import check_privacy, model_of, strategy_of
from fedcarbon.state import Array, Arrays
from fedcarbon.strategies.base import Update


@dataclass(frozen=True)
class Inheritance:
    """What a participant brings from a saved run."""

    memory: Arrays = field(default_factory=dict)  # the strategy's
    errors: dict[str, Errors] = field(default_factory=dict)  # by site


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

    def __init__(self, name: str, series: Sequence[SiteSeries], folder: Path, inheritance: Inheritance) -> None:
        """`folder` is the run's; each site writes in a folder of its own below it."""
        self.name = name
        self.sites = {one.name: Site(one, SiteFiles(folder, one.name)) for one in series}
        files = SiteFiles(folder, name)
        guard = Guard(files.work / "outbox", BudgetLedger(files.folder / "budget.json"), "this run")
        self.gate = Gate(files.folder / "sent.jsonl", guard)
        self._recalls = Recalls(files.work, inheritance.memory)
        self._errors = inheritance.errors

    def handle(self, request: messages.Request, news: messages.News) -> object:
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
        job, task, cutoff = state.setup.job, state.setup.task, state.setup.phase.cutoff
        model = model_of(job)
        needed, histories, refused = model.rows_needed(task), [], {}
        check_privacy(job)
        for name, site in self.sites.items():
            # The learner never holds what follows the cutoff, so no model can look at it.
            history = site.series.before(cutoff)
            rows = int(history.values.count())
            found = "fewer" if protects(privacy_of(job.privacy)) else rows
            if rows >= needed:
                histories.append(history)
            elif cutoff:
                refused[name] = f"not backtested: {needed} rows are needed before {cutoff:%Y-%m-%d}, {found} found"
            else:
                refused[name] = f"not forecast: {needed} rows are needed, {found} found"
        self.state, self._setup, self._strategy = state, state.setup, strategy_of(job)
        self._ready = tuple(history.name for history in histories)
        self._model, self._histories = model, histories
        self._adopt(state.learner)
        return messages.Readiness(self._ready, refused)

    def catch_up(self, news: messages.News) -> None:
        """Takes in results, first doing the local work of any stage that was missed."""
        if news.restart and (refused := self.restore(ParticipantState(news.restart)).refused) and not self._ready:
            raise UserError(next(iter(refused.values())))
        for stage, result in news.results.items():
            if stage == ROUNDS:
                self.state.results[ROUNDS] = {"weights": self._personalize(result)}
                continue
            if stage not in self.state.done:
                self._step(stage)
            if self._setup.job.mode != "local":
                self.state.results[stage] = result

    def forecaster(self, site: str) -> Forecaster:
        return self._learner.forecaster(site, self.state.results)

    @singledispatchmethod
    def _answer(self, request: messages.Request) -> object:
        raise UserError(f"this site does not answer {request.route}")

    @_answer.register
    def _describe(self, request: messages.Describe) -> messages.Description:
        sites = tuple(site.describe() for site in self.sites.values())
        return messages.Description(self.name, __version__, self._fingerprint, sites)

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
        update, recall.memory = self._strategy.train(request.broadcast, recall.memory, trainer)
        self._recalls.keep(recall, request.round)
        return update

    @_answer.register
    def _backtest(self, request: messages.Backtest) -> messages.Scores:
        job, window = self._setup.job, request.window
        scores = {name: self.sites[name].backtest(self.forecaster(name), job, window) for name in self._ready}
        return messages.Scores({name: found for name, found in scores.items() if found})

    @_answer.register
    def _forecast(self, request: messages.Forecast) -> messages.Readiness:
        memory = self._last_recall().memory
        for name in self._ready:
            self.sites[name].conclude(self.forecaster(name), self._setup.job, memory, self._errors.get(name))
        return messages.Readiness(self._ready, {})

    @cached_property
    def _fingerprint(self) -> str:
        return fingerprint([site.series for site in self.sites.values()])

    def _adopt(self, saved: Any) -> None:
        self._learner: Learner = self._model.learner(self._setup.task, self._histories, saved)
        self.state.learner = self._learner.state

    def _work(self, stage: str) -> Arrays:
        setup, results = self._setup, self.state.results
        if not self.prepared or ROUNDS in results or ROUNDS not in self._model.stages(setup.task):
            return self._learner.step(stage, results)
        inputs = self._fingerprint, setup.job.model, setup.task, setup.phase.cutoff, stage, results
        done = recalled(
            self.prepared, inputs, lambda: Prepared(self._learner.step(stage, results), self._learner.state)
        )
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

    def _last_recall(self) -> Recall:
        return self._recalls.before(self._setup.phase.name, self._setup.phase.rounds + 1)

    def _trainer(self, recall: Recall, number: int, rounds: int) -> LocalTrainer:
        """The learning rate holds for the first half of the rounds, and then falls towards zero."""
        phase = self._setup.phase
        pace = phase.pace * min(1.0, 2 * (1 - (number - 1) / rounds))
        occasion = self.name, phase.name, number
        return LocalTrainer(self._learner.objective(), recall.optimizers, pace, self._setup.task.seed, occasion)

    def _personalize(self, broadcast: Arrays) -> Array:
        recall = self._last_recall()
        weights = self._strategy.personalize(broadcast, recall.memory)
        rounds = self._setup.phase.rounds + self._strategy.finetune
        for number in range(self._setup.phase.rounds + 1, rounds + 1):
            weights = self._trainer(recall, number, rounds).train(weights, track="finetune").weights
        return weights.astype(np.float32)
