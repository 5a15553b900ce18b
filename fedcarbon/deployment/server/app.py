"""The ServerApp that SuperLink starts: the simulation's own, around which it keeps the server's run folder."""

import os
import secrets
import time
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from fedcarbon import state
from fedcarbon.aggregation.federation import quorate
from fedcarbon.aggregation.messages import Roster
from fedcarbon.api.record import Recorder
from fedcarbon.api.saved import SHARED
from fedcarbon.common.errors import UserError
from fedcarbon.common.validation import validate
from fedcarbon.common.wording import listed
from fedcarbon.conf.algorithms import algorithm_of
from fedcarbon.datasets.series import Panel
from fedcarbon.deployment.provisioning.kits import ServerKit
from fedcarbon.deployment.provisioning.rosters import signed_roster
from fedcarbon.deployment.server.grid import PatientGrid
from fedcarbon.deployment.server.progress import Standing
from fedcarbon.deployment.server.run_config import RunConfig
from fedcarbon.deployment.server.service import KIT_VARIABLE
from fedcarbon.deployment.ticket import RUNS, Ticket
from fedcarbon.job import Job
from fedcarbon.server.app import server_app
from fedcarbon.server.checkpoint import Checkpoint, resume
from fedcarbon.server.forecasting import ForecastWorkflow, Outcome, SharedModel
from fedcarbon.storage.folder import WORK, building, checkpoint_in

app = ServerApp()


@app.main()
def main(grid: Grid, context: Context) -> None:
    """On a SuperLink that no kit has started, runs go in its working folder."""
    kit = ServerKit.open(os.environ[KIT_VARIABLE]) if KIT_VARIABLE in os.environ else None
    config = validate(RunConfig, dict(context.run_config))
    coordinate(
        grid,
        context,
        config,
        kit.folder if kit else Path.cwd(),
        kit.sites if kit else None,
        signed_roster(kit) if kit else None,
    )


def coordinate(
    grid: Grid,
    context: Context,
    config: RunConfig,
    home: Path,
    roster: Collection[str] | None,
    signed: Roster | None = None,
) -> None:
    settings, target = config.parsed(home / RUNS), config.target(home / RUNS)
    recorder = Recorder(config.command, settings, Panel((), "Each site's own data"), time.perf_counter())
    saved = state.load(home / RUNS / config.earlier / SHARED, SharedModel) if config.earlier else None

    def progress(activity: str, done: float) -> None:
        print(activity, flush=True)  # for `flwr run --stream`
        if roster is not None:
            Standing(context.run_id, target.name, activity, done).write(home)

    with building(target, recorder.work, resumable=True) as folder:
        ticket = Ticket(target.name, _token(folder), config.earlier or None)
        patient = PatientGrid(grid, ticket, config.patience)
        progress("waiting for sites", 0.0)
        absent = _muster(patient, config, settings.job, roster, checkpoint_in(folder))
        outcomes: list[Outcome] = []
        workflow = ForecastWorkflow(algorithm_of(settings.job), saved, checkpoint_in(folder), roster=signed)
        server_app(workflow, progress, outcomes.append)(patient, context)
        if absent:
            outcomes[0].ledger.note(f"{listed(absent)}: not connected when the run began or resumed, so left out")
        state.save(folder / SHARED, outcomes[0].shared)
        recorder.remote = len(list(patient.get_nodes()))
        recorder.extra = {"deployment": {"name": ticket.name, "token": ticket.token, "seconds": patient.seconds}}
        recorder.finish(folder, outcomes[0])


def _token(folder: Path) -> str:
    """It lasts as long as the checkpoint beside it."""
    path = folder / WORK / "token"
    if not path.exists():
        path.write_text(secrets.token_hex(16))
    return path.read_text()


def _muster(
    grid: PatientGrid, config: RunConfig, job: Job, roster: Collection[str] | None, checkpoint: Path
) -> list[str]:
    """Returns the sites that are left out. A run resumes with the sites that it had, and never with new ones."""
    if begun := state.load(checkpoint, Checkpoint) if checkpoint.exists() else None:
        resume(checkpoint, job, begun.fingerprints)  # other settings are refused before anyone is waited for
    if roster is None:
        names, count = None, len(begun.fingerprints) if begun else config.sites
    else:
        names = [name for name in roster if not begun or name in begun.fingerprints]
        count = len(names)
    present = [node.name for node in grid.muster(names, count)]
    absent = sorted({*(names or ())} - {*present})
    if not quorate(len(present), count, job.quorum):
        raise UserError(
            f"only {len(present)} of {count} sites are connected, which is below quorum={job.quorum}; "
            f"start `fedcarbon deploy site` at {listed(absent) or 'the others'}"
        )
    if begun and roster is not None:
        kept = {name: mark for name, mark in begun.fingerprints.items() if name in present}
        absent = sorted({*roster, *begun.fingerprints} - kept.keys())
        replace(begun, fingerprints=kept).save(checkpoint)
    return absent
