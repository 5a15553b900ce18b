"""Makes a site's work into an ordinary run folder, with its own report, from which it can forecast alone."""

import json
import logging
import shutil
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from fedcarbon import state
from fedcarbon.aggregation.federation import Ledger
from fedcarbon.aggregation.messages import Window
from fedcarbon.aggregation.stage import ROUNDS
from fedcarbon.api.record import Recorder
from fedcarbon.api.review import review
from fedcarbon.api.saved import SHARED, Continuation
from fedcarbon.client.participant import ParticipantState
from fedcarbon.client.site import SiteFiles
from fedcarbon.conf.algorithms import algorithm_of
from fedcarbon.conf.settings import Settings
from fedcarbon.deployment import runs
from fedcarbon.deployment.site.home import Home
from fedcarbon.deployment.site.intake import Intake
from fedcarbon.deployment.site.workspace import Workspace
from fedcarbon.deployment.ticket import Ticket
from fedcarbon.privacy.account import Account
from fedcarbon.server.forecasting import Outcome, SharedModel
from fedcarbon.storage.folder import building

log = logging.getLogger(__name__)


def publish(home: Home, ticket: Ticket, space: Workspace, intake: Intake, final: ParticipantState) -> None:
    """Writes the run's folder in the kit, unless the site did so before the server was interrupted."""
    target = home.results(ticket.name)
    if not runs.Record.read(target):
        _build(home, ticket, space, intake, final)
    space.finished.touch()
    home.failure.unlink(missing_ok=True)
    log.info("Finished the run %s; its results are in %s", ticket.name, target)
    budget = home.budget()
    if budget:
        log.info("%s", budget)


def _build(home: Home, ticket: Ticket, space: Workspace, intake: Intake, final: ParticipantState) -> None:
    earlier = home.results(intake.earlier) if intake.earlier else None
    spent = home.ledger.costs().get(ticket.name, 0.0)
    if earlier:
        spent += state.load(earlier / SHARED, SharedModel).account.spent
    panel, shared, sent = intake.panel(), _shared(final, spent), home.gate(ticket).log
    settings = Settings(**vars(shared.job), data=intake.data, run=str(earlier) if earlier else None)
    started = time.perf_counter() - (time.time() - space.intake.stat().st_mtime)
    recorder = Recorder("update" if ticket.earlier else "run", settings, panel, started)
    forecast = SiteFiles(space.run, home.name).result("forecast").exists()
    no_forecast = {} if forecast else {home.name: "it has too little data"}
    record = runs.Record(ticket.name, ticket.token, ticket.origin or ticket.token, datetime.now(UTC), no_forecast)
    recorder.extra = {"deployment": record.entry()}
    with building(home.results(ticket.name), recorder.work) as folder:
        shutil.copytree(space.run, folder, dirs_exist_ok=True)
        shutil.copyfile(sent, SiteFiles(folder, home.name).folder / "sent.jsonl")
        state.save(folder / SHARED, shared)
        if earlier:
            recorder.extra |= review(earlier, Continuation(shared, panel, intake.saved), folder)
        window = state.load(space.window, Window) if space.window.exists() else None
        recorder.finish(folder, Outcome(shared, window, {}, _ledger(sent)))


def _ledger(sent: Path) -> Ledger:
    """Counts what the gate's log says has left. A line that a full disk cut short is skipped."""
    ledger = Ledger()
    for line in sent.read_text("utf-8", errors="replace").splitlines():
        with suppress(ValueError):
            ledger.bytes_from_sites += json.loads(line).get("bytes", 0)
            ledger.exchanges += 1
    return ledger


def _shared(final: ParticipantState, spent: float) -> SharedModel:
    """The shared model as the site knows it: the sums that it was told, its last weights, and the privacy `spent`."""
    algorithm, results = algorithm_of(final.setup.job), dict(final.results)
    trained = results.pop(ROUNDS.name, None)
    weights = algorithm.strategy.start(trained["weights"].astype(np.float64)) if trained else {}
    return SharedModel(algorithm.job, final.setup.task, results, weights, Account.of(algorithm.privacy, spent))
