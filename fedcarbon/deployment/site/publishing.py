"""Makes a site's work into an ordinary run folder, with its own report, from which it can forecast alone."""

import json
import shutil
import time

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
from fedcarbon.deployment.site.home import Home
from fedcarbon.deployment.site.intake import Intake
from fedcarbon.deployment.site.workspace import Workspace
from fedcarbon.deployment.ticket import Ticket
from fedcarbon.privacy.account import Account
from fedcarbon.server.forecasting import Outcome, SharedModel
from fedcarbon.storage.folder import building


def publish(home: Home, ticket: Ticket, space: Workspace, intake: Intake, final: ParticipantState) -> None:
    earlier = home.results(ticket.earlier) if ticket.earlier else None
    spent = home.ledger.costs().get(ticket.name, 0.0)
    if earlier and earlier.exists():
        spent += state.load(earlier / SHARED, SharedModel).account.spent
    panel, shared, sent = intake.panel(), _shared(final, spent), home.gate(ticket).log
    settings = Settings(**vars(shared.job), data=intake.data, run=str(earlier) if earlier else None)
    started = time.perf_counter() - (time.time() - space.intake.stat().st_mtime)
    recorder = Recorder("update" if earlier else "run", settings, panel, started)
    recorder.extra = {"deployment": {"name": ticket.name, "token": ticket.token}}
    with building(home.results(ticket.name), recorder.work) as folder:
        shutil.copytree(space.run, folder, dirs_exist_ok=True)
        shutil.copyfile(sent, SiteFiles(folder, home.name).folder / "sent.jsonl")
        state.save(folder / SHARED, shared)
        if earlier:
            recorder.extra |= review(earlier, Continuation(shared, panel, intake.saved), folder)
        window = state.load(space.window, Window) if space.window.exists() else None
        entries = [json.loads(line) for line in sent.read_text("utf-8").splitlines() if line.endswith("}")]
        ledger = Ledger(len(entries), bytes_from_sites=sum(entry.get("bytes", 0) for entry in entries))
        recorder.finish(folder, Outcome(shared, window, {}, ledger))
    space.finished.touch()


def _shared(final: ParticipantState, spent: float) -> SharedModel:
    """As the site knows it: the sums that it was told, the weights that it ended with, and what it paid."""
    algorithm, results = algorithm_of(final.setup.job), dict(final.results)
    trained = results.pop(ROUNDS.name, None)
    weights = algorithm.strategy.start(trained["weights"].astype(np.float64)) if trained else {}
    return SharedModel(algorithm.job, final.setup.task, results, weights, Account.of(algorithm.privacy, spent))
