"""A deployed run at the server: waits for the sites, runs the simulation's own ServerApp, and writes the folder."""

import logging
import secrets
import shutil
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from flwr.app import Context
from flwr.serverapp import Grid

from fedcarbon import state
from fedcarbon.aggregation.federation import quorate
from fedcarbon.aggregation.messages import Roster
from fedcarbon.api.record import Recorder
from fedcarbon.api.saved import SHARED
from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import counted, listed
from fedcarbon.conf.algorithms import algorithm_of
from fedcarbon.datasets.series import Panel
from fedcarbon.deployment import runs
from fedcarbon.deployment.server.grid import Carrier, PatientGrid
from fedcarbon.deployment.server.progress import Standing
from fedcarbon.deployment.server.run_config import RunConfig
from fedcarbon.deployment.ticket import KEEP, LATEST, RUNS, Ticket
from fedcarbon.job import Job
from fedcarbon.server import checkpoint
from fedcarbon.server.app import server_app
from fedcarbon.server.forecasting import ForecastWorkflow, Outcome, SharedModel
from fedcarbon.storage.folder import WORK, building, checkpoint_in, partial_of

ABSENT = "not connected when the run began or resumed, so left out"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Coordinator:
    """Runs a run or an update from the server's folder `home`.

    Attributes:
        carrier: Moves the messages: the relay's client, or `grid` itself.
        sites: The names of the kit's sites. Without a kit, any nodes will do.
        roster: By which the sites check each other's keys.
        keep: How many automatically named updates stay.
    """

    grid: Grid
    carrier: Carrier
    context: Context
    home: Path
    sites: Collection[str] | None = None
    roster: Roster | None = None
    keep: int = KEEP

    def run(self, config: RunConfig) -> Path:
        """Starts or resumes the run that `config` asks for, and returns its folder."""
        try:
            return self._run_or_begin_again(config)
        except (UserError, OSError) as error:
            with suppress(OSError):
                replace(Standing.read(self.home, self.context.run_id), failure=str(error)).write(self.home)
            raise

    def _run_or_begin_again(self, given: RunConfig) -> Path:
        """Runs or resumes the run. An unnamed update of `latest` that cannot be resumed begins again instead.

        Such an update is usually scheduled, so nobody is there to answer a refusal.
        """
        config = given.resolved(self.home / RUNS)
        target = config.target(self.home / RUNS)
        try:
            self._build(config, target)
        except checkpoint.CannotResume as reason:
            if given.earlier != LATEST or given.name:
                raise
            log.warning("Beginning again in place of %s: %s", target.name, str(reason).partition(";")[0])
            shutil.rmtree(partial_of(target))
            time.sleep(1)  # a name holds the time to the second, and some sites may have finished under the old one
            target = config.target(self.home / RUNS)
            self._build(config, target)
        return target

    def _build(self, config: RunConfig, target: Path) -> None:
        settings = config.parsed(self.home / RUNS)
        recorder = Recorder(config.command, settings, Panel((), "Each site's own data"), time.perf_counter())
        earlier = self.home / RUNS / config.earlier if config.earlier else None
        saved = state.load(earlier / SHARED, SharedModel) if earlier else None

        def progress(activity: str, done: float) -> None:
            log.info("%s: %s", target.name, activity)
            Standing(self.context.run_id, target.name, activity, done).write(self.home)

        with building(target, recorder.work, resumable=True) as folder:
            path, token = checkpoint_in(folder), _token(folder)
            ticket = self._ticket(target.name, token, config.earlier)
            grid = PatientGrid(self.grid, self.carrier, ticket, config.patience)
            progress("waiting for sites", 0.0)
            absent = self._muster(grid, config, settings.job, path)
            outcomes: list[Outcome] = []
            workflow = ForecastWorkflow(algorithm_of(settings.job), saved, path, roster=self.roster)
            server_app(workflow, progress, outcomes.append)(grid, self.context)
            (outcome,) = outcomes
            no_forecast = self._account_for_sites(outcome, grid.forecast, absent)
            state.save(folder / SHARED, outcome.shared)
            record = runs.Record(target.name, token, ticket.origin or token, datetime.now(UTC), no_forecast)
            recorder.remote = len(list(grid.get_nodes()))
            recorder.extra = {"deployment": record.entry() | {"seconds": grid.seconds}}
            recorder.finish(folder, outcome)
        _log_outcome(target.name, outcome, len(grid.forecast))
        runs.prune(self.home / RUNS, self.keep)

    def _ticket(self, name: str, token: str, earlier: str) -> Ticket:
        sites = tuple(sorted(self.sites or ()))
        if not earlier:
            return Ticket(name, token, sites=sites)
        finished = {run.name: run for run in runs.finished(self.home / RUNS)}
        return Ticket(name, token, earlier, finished[earlier].origin, earlier != list(finished)[-1], sites)

    def _muster(self, grid: PatientGrid, config: RunConfig, job: Job, path: Path) -> list[str]:
        """Waits for the sites, and returns those left out. A run resumes with the sites that it had, and no new ones.

        Args:
            path: Of the checkpoint.
        """
        begun = checkpoint.load(path) if path.exists() else None
        if begun:
            checkpoint.resume(path, job, begun.fingerprints)  # other settings are refused before anyone is waited for
        if self.sites is None:
            names, count = None, len(begun.fingerprints) if begun else config.sites
        else:
            names = [name for name in self.sites if not begun or name in begun.fingerprints]
            count = len(names)
        present = [node.name for node in grid.muster(names, count)]
        absent = sorted({*(names or ())} - {*present})
        if not quorate(len(present), count, job.quorum):
            raise UserError(
                f"only {len(present)} of {count} sites are connected, which is below quorum={job.quorum}; "
                f"start `fedcarbon deploy site` at {listed(absent) or 'the others'}"
            )
        if begun and self.sites is not None:
            kept = {name: mark for name, mark in begun.fingerprints.items() if name in present}
            absent = sorted({*self.sites, *begun.fingerprints} - kept.keys())
            replace(begun, fingerprints=kept).save(path)
        return absent

    def _account_for_sites(self, outcome: Outcome, forecast: Collection[str], absent: list[str]) -> dict[str, str]:
        """Notes the sites that got no forecast, and returns the last thing that went wrong for each."""
        reasons = {}
        for name in sorted({*(self.sites or ())} - {*forecast}):
            own = [note.removeprefix(f"{name}: ") for note in outcome.ledger.notes if note.startswith(f"{name}: ")]
            reasons[name] = ABSENT if name in absent else own[-1] if own else "it did not answer"
        if absent:
            outcome.ledger.note(f"{listed(absent)}: {ABSENT}")
        if reasons:
            outcome.ledger.note(f"{listed(reasons)}: got no forecast from this run")
        return reasons


def _token(folder: Path) -> str:
    """The run's token, which lasts as long as the checkpoint beside it."""
    path = folder / WORK / "token"
    if not path.exists():
        with state.replacing(path, durable=True) as scratch:
            scratch.write_text(secrets.token_hex(16))
    return path.read_text()


def _log_outcome(name: str, outcome: Outcome, forecasts: int) -> None:
    for note in outcome.ledger.notes:
        log.warning("%s: %s", name, note)
    account = outcome.shared.account
    if account.epsilon is not None:
        log.info("%s: the model has spent epsilon=%g at delta=%g", name, account.epsilon, account.delta)
    log.info("%s: finished, with a forecast at %s", name, counted(forecasts, "site"))
