"""The Flower ServerApp, and a whole run on series, from the handshake to the forecast."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from fedcarbon.aggregation.federation import Federation, Ledger
from fedcarbon.aggregation.messages import Backtest, Forecast, Phase, Window
from fedcarbon.common.progress import Progress
from fedcarbon.conf.algorithms import mode_of, model_of
from fedcarbon.conf.conditions import Conditions
from fedcarbon.job import BaseJob, Job, Task
from fedcarbon.models.base import ROUNDS
from fedcarbon.privacy.account import Account
from fedcarbon.privacy.settings import DP, privacy_of
from fedcarbon.server import checkpoint, handshake
from fedcarbon.server.checkpoint import Checkpoint
from fedcarbon.server.stages import Fit, SharedModel
from fedcarbon.state import Arrays

R = TypeVar("R", covariant=True)

REFIT_SHARE = 0.15  # of the rounds
REFIT_RATE_SCALE = 0.3


class Workflow(Protocol[R]):
    """The fits and tests of a run, in order: a `Plan` for series, or a `TablePlan`."""

    @property
    def job(self) -> BaseJob: ...

    def run(self, federation: Federation) -> R: ...


def server_app(plan: Workflow[R], progress: Progress, deliver: Callable[[R], None]) -> ServerApp:
    app = ServerApp()

    @app.main()
    def main(grid: Grid, context: Context) -> None:
        deliver(plan.run(Federation(grid, plan.job.quorum, plan.job.deadline, progress)))

    return app


@dataclass(frozen=True)
class Outcome:
    shared: SharedModel
    window: Window | None
    scores: dict[str, dict[str, float]]
    ledger: Ledger


@dataclass(frozen=True)
class Plan:
    job: Job
    saved: SharedModel | None = None  # a model to train on from, in place of a fresh fit and its backtest
    checkpoint: Path | None = None  # written after every exchange, and resumed from if it is there
    forecast: bool = True
    conditions: Conditions | None = None  # in a simulation
    trained: Arrays | None = None  # the strategy's state after the backtest's rounds, which are then skipped

    def run(self, federation: Federation) -> Outcome:
        job, at = self.job, _open(federation, self)
        fit = Fit(federation, job, at, partial(at.save, self.checkpoint), self.conditions or Conditions())
        if at.window and at.scores is None:
            fit.run(Phase("backtest", at.window.start, job.rounds, 1.0))
            federation.progress("backtest", 0.0)
            replies = federation.ask_all(Backtest(at.window)).values()
            at.scores = {site: scores for reply in replies for site, scores in reply.sites.items()}
            fit.save()
        if self.forecast:
            fit.run(Phase("final", None, _refit_rounds(job), REFIT_RATE_SCALE))
            federation.progress("forecast", 0.0)
            federation.ask_all(Forecast())
            if short := [name for name in federation.everyone if name not in federation.members]:
                federation.ask(dict.fromkeys(short, Forecast()))  # they keep their history and the model, for later
        assert isinstance(at.task, Task)
        return Outcome(SharedModel(job, at.task, at.sums, at.state, at.account), at.window, at.scores or {}, at.ledger)


def _open(federation: Federation, plan: Plan) -> Checkpoint:
    privacy = privacy_of(plan.job.privacy)
    account = plan.saved.account if plan.saved else Account.of(privacy)
    account.check(privacy)
    descriptions = handshake.meet(federation, plan.job)
    fingerprints = {name: description.fingerprint for name, description in descriptions.items()}
    if plan.conditions:
        fingerprints["the simulated conditions"] = repr(plan.conditions)
    if plan.checkpoint and plan.checkpoint.exists():
        resumed = checkpoint.resume(plan.checkpoint, plan.job, fingerprints)
        federation.ledger = resumed.ledger
        federation.ledger.note("this run was interrupted, and resumed from its checkpoint")
        return resumed
    task = handshake.agree(descriptions, plan.job, plan.saved.task if plan.saved else None)
    window = None if plan.saved else handshake.window(descriptions, plan.job, task.frequency)
    at = Checkpoint(plan.job, fingerprints, task, federation.ledger, window, account=account)
    if mode_of(plan.job) != plan.job.mode:
        at.ledger.note(f"model={plan.job.model.name} cannot be {plan.job.mode}, so each site fitted it alone")
    if isinstance(privacy, DP):
        at.costs = _costs(at, privacy)
        at.estimates = {stage: dict(means) for stage, means in plan.saved.sums.items()} if plan.saved else {}
    if plan.saved:
        return replace(at, state=plan.saved.state)
    return replace(at, state=plan.trained, phase="backtest", round=plan.job.rounds) if plan.trained else at


def _refit_rounds(job: BaseJob) -> int:
    return math.ceil(job.rounds * REFIT_SHARE)


def _costs(at: Checkpoint, privacy: DP) -> dict[str, float]:
    """Plans to spend all that is left: once on each summed stage that the model offers, and evenly on the rounds."""
    model = model_of(at.job)
    shares = {stage: share * (1 - privacy.network) for stage, share in model.releases(at.task).items()}
    shares[ROUNDS] = privacy.network * (ROUNDS in model.stages(at.task))
    costs = at.account.allot(privacy, shares)
    if ROUNDS in costs:
        costs[ROUNDS] /= _refit_rounds(at.job) + (at.job.rounds if at.window else 0)
    if at.account.spent and not costs:
        at.ledger.note("the privacy budget is spent, so each site trained alone; raise privacy.epsilon to share more")
    return costs
