"""A run on series: the handshake, a fit before the test window, the backtest, a fit on everything, the forecast."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from fedcarbon.aggregation import scores
from fedcarbon.aggregation.federation import Federation, Ledger
from fedcarbon.aggregation.messages import Conclude, Description, Evaluate, Phase, Roster, Window
from fedcarbon.aggregation.path import ServerStep
from fedcarbon.aggregation.reducers import Result
from fedcarbon.algorithm import Algorithm
from fedcarbon.job import Job, Task
from fedcarbon.privacy.account import Account, PrivacyState
from fedcarbon.server import handshake
from fedcarbon.server.checkpoint import Checkpoint, resume
from fedcarbon.server.late import factors_for
from fedcarbon.server.runner import StageRunner
from fedcarbon.state import Arrays, convert

REFIT_SHARE = 0.15  # of the rounds
REFIT_RATE_SCALE = 0.3
MORE_DATA = "bring more history, or set a later test_start"
_ALL_SITES = ""  # which is no site's name


@dataclass(frozen=True)
class SharedModel:
    """All that the federation knows. With its own data, a site that took no part can forecast from this."""

    job: Job
    task: Task
    results: dict[str, Result]  # by stage
    state: Arrays  # the strategy's
    account: Account = field(default_factory=Account)


@dataclass(frozen=True)
class Outcome:
    """What the server has at the end of a run.

    Attributes:
        scores: The backtest's, by site and metric. Empty under privacy.
        mean_scores: Their mean over the sites, where it came as a secure sum.
    """

    shared: SharedModel
    window: Window | None
    scores: dict[str, dict[str, float]]
    ledger: Ledger
    mean_scores: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class ForecastWorkflow:
    """The server's side of `run` and `update`.

    Attributes:
        saved: A model to train on from, in place of a fresh fit and its backtest.
        checkpoint: A file that is written after every exchange, and resumed from if it is there.
        forecast: Whether to go on after the backtest.
        steps: Go around each exchange, such as a simulation's dropouts.
        fingerprints: Further facts that must be the same for the run to resume, by the name that a refusal gives them.
        trained: The strategy's state after the backtest's rounds, which are then skipped.
        roster: A deployment's, by which the sites check each other's keys.
    """

    algorithm: Algorithm
    saved: SharedModel | None = None
    checkpoint: Path | None = None
    forecast: bool = True
    steps: tuple[ServerStep, ...] = ()
    fingerprints: Mapping[str, str] = field(default_factory=dict)
    trained: Arrays | None = None
    roster: Roster | None = None

    def run(self, federation: Federation) -> Outcome:
        job = self.algorithm.job
        if self.saved:
            self.saved.account.check(self.algorithm.privacy)
        account = Account.of(self.algorithm.privacy, self.saved.account.spent if self.saved else 0.0)
        descriptions = handshake.meet(federation, self.algorithm, self.roster)
        checkpoint = self._open(federation, descriptions, account)
        save = partial(checkpoint.save, self.checkpoint)
        runner = StageRunner(federation, self.algorithm, checkpoint, MORE_DATA, save, self.steps)
        if checkpoint.window and checkpoint.scores is None:
            runner.fit(Phase("backtest", checkpoint.window.start, job.rounds, 1.0))
            federation.progress("backtest", 0.0)
            checkpoint.scores = self._backtest(runner, descriptions, checkpoint.window)
            save()
        if self.forecast:
            runner.fit(Phase("final", None, self._refit_rounds, REFIT_RATE_SCALE))
            federation.progress("forecast", 0.0)
            federation.ask_all(Conclude(factors_for(runner, descriptions, None)), federation.members)
            # Sites with too little data keep their history and the model, for later.
            short = [name for name in federation.everyone if name not in federation.members]
            if short:
                federation.ask(dict.fromkeys(short, Conclude()))
        shared = SharedModel(job, checkpoint.task, checkpoint.results, checkpoint.state, checkpoint.privacy.account)
        by_site = dict(checkpoint.scores or {})
        mean_scores = by_site.pop(_ALL_SITES, {})
        return Outcome(shared, checkpoint.window, by_site, checkpoint.ledger, mean_scores)

    def _backtest(
        self, runner: StageRunner, descriptions: Mapping[str, Description], window: Window
    ) -> dict[str, dict[str, float]]:
        """The scores by site and metric. Under privacy there is only their mean, under `_ALL_SITES`."""
        request = Evaluate(window, factors_for(runner, descriptions, window))
        requests = dict.fromkeys(runner.federation.members, request)
        if self.algorithm.privacy.hides_sites:
            return {_ALL_SITES: scores.means(runner.ask(scores.MEAN_SCORES, requests))}
        stage = scores.score_stage({name: [site.name for site in one.sites] for name, one in descriptions.items()})
        return {site: scores.decode(array) for site, array in runner.ask(stage, requests).items()}

    @property
    def _refit_rounds(self) -> int:
        return math.ceil(self.algorithm.job.rounds * REFIT_SHARE)

    def _open(self, federation: Federation, descriptions: Mapping[str, Description], account: Account) -> Checkpoint:
        """The checkpoint of an interrupted run, or else a new one."""
        algorithm, job, saved = self.algorithm, self.algorithm.job, self.saved
        fingerprints = {name: description.fingerprint for name, description in descriptions.items()}
        fingerprints |= self.fingerprints
        if self.checkpoint and self.checkpoint.exists():
            resumed = resume(self.checkpoint, job, fingerprints)
            federation.ledger = resumed.ledger
            federation.ledger.note("this run was interrupted, and resumed from its checkpoint")
            return replace(resumed, task=convert(Task, resumed.task))
        task = handshake.agree(descriptions, algorithm, saved.task if saved else None)
        window = None if saved else handshake.window(descriptions, job, task.frequency)
        if algorithm.mode != job.mode:
            federation.ledger.note(f"model={job.model.name} cannot be {job.mode}, so each site fitted it alone")
        rounds = self._refit_rounds + (job.rounds if window else 0)
        privacy = PrivacyState(account, account.allot(algorithm.privacy, algorithm.stages(task), rounds))
        if account.spent and not privacy.costs:
            federation.ledger.note(
                "the privacy budget is spent, so each site trained alone; raise privacy.epsilon to share more"
            )
        checkpoint = Checkpoint(job, fingerprints, task, federation.ledger, window, privacy=privacy)
        if saved:
            privacy.estimates = {stage: result for stage, result in saved.results.items() if result.variances}
            return replace(checkpoint, state=saved.state)
        return (
            replace(checkpoint, state=self.trained, phase="backtest", round=job.rounds) if self.trained else checkpoint
        )
