"""`deploy run` and `deploy update`: starts a run on the server, and follows it to its end."""

import errno
import json
import re
import shutil
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import httpx
from flwr.common.serde import user_config_from_proto

from fedcarbon.common.errors import UserError
from fedcarbon.common.progress import Progress
from fedcarbon.common.validation import validate
from fedcarbon.conf.settings import Tree
from fedcarbon.deployment.processes import START_UP
from fedcarbon.deployment.provisioning.kits import ServerKit
from fedcarbon.deployment.provisioning.rosters import signed_roster
from fedcarbon.deployment.runs import Record, finished
from fedcarbon.deployment.server.control import Control, connected
from fedcarbon.deployment.server.progress import Standing
from fedcarbon.deployment.server.run_config import RunConfig
from fedcarbon.deployment.ticket import LATEST, RUNS
from fedcarbon.storage.folder import building, check_free
from fedcarbon.storage.results import Run

POLL = 0.3  # seconds
_FAILED = "ServerApp failed with exception: "  # Flower's words before an error's own


def submit(kit: ServerKit, settings: Tree, earlier: str | None, progress: Progress) -> Run:
    """Runs a run, or an update of `earlier`, and returns the server's results.

    They are in each kit's `runs`, under the last name in the setting `output`. The server's are copied to `output`.
    """
    settings, runs = dict(settings), kit.folder / RUNS
    given = settings.pop("output", None)
    output = Path(str(given)).expanduser().resolve() if given else None
    asked = {"patience": settings.pop("patience")} if "patience" in settings else {}
    asked |= {"name": _name(output) if output else "", "earlier": _earlier(runs, earlier) if earlier else ""}
    config = validate(RunConfig, asked | {"settings": json.dumps(settings, sort_keys=True, ensure_ascii=False)})
    resolved = config.resolved(runs)  # these three refuse a mistake before the server is troubled with it
    resolved.parsed(runs)
    resolved.target(runs)
    if output:
        check_free(output, work="")
    if not kit.sites:
        raise UserError("the federation has no sites; add some with `fedcarbon deploy add`")
    signed_roster(kit)
    with connected(kit) as control:
        number = _start(control, config)
        _follow(control, number, kit, progress)
    target = runs / Standing.read(kit.folder, number).name
    if not output or output == target:
        return Run(target)
    with building(output, work="") as folder:
        shutil.copytree(target, folder, dirs_exist_ok=True)
    return Run(output)


def _start(control: Control, config: RunConfig) -> int:
    """Starts the run and returns its number; or that of the same run if it is going on, as after a killed command."""
    active = control.active()
    if not active:
        return control.start(asdict(config))
    if user_config_from_proto(active.override_config) != asdict(config):
        raise UserError("another run is going on; wait for it, or end it with `fedcarbon deploy stop`")
    return active.run_id


def _follow(control: Control, number: int, kit: ServerKit, progress: Progress) -> None:
    """Reports the run's progress until it ends, and raises `UserError` unless it completed. Ctrl-C stops it."""
    begun = time.monotonic()
    try:
        while (status := control.run(number).status).status != "finished":
            if status.status == "pending" and time.monotonic() - begun > START_UP:
                control.stop(number)
                raise UserError("the server has not taken up the run; restart it, and repeat the command")
            standing = Standing.read(kit.folder, number)
            progress(standing.activity, standing.done)
            time.sleep(POLL)
    except KeyboardInterrupt:
        with suppress(httpx.HTTPError):
            control.stop(number)
        raise
    if status.details.startswith(_FAILED):
        reason = status.details.removeprefix(_FAILED)
        full = reason.startswith(tuple(f"[Errno {number}]" for number in (errno.ENOSPC, errno.EDQUOT)))
        raise UserError("the server's disk is full; make room, and resume with the same command" if full else reason)
    if status.sub_status == "stopped":
        raise UserError("the run was stopped by request; the same command resumes it")
    if status.sub_status != "completed":
        raise UserError(
            f"the run failed ({status.details}); see the server's log, and then resume with the same command"
        )


def _name(output: Path) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "-", output.name).strip("-_")[:64]


def _earlier(runs: Path, given: str) -> str:
    """The name of the run to update, from a name, `latest`, or a copy of the run's folder."""
    if given == LATEST or given in (run.name for run in finished(runs)):
        return given
    copy = Record.read(Path(given).expanduser())
    if not copy and _name(Path(given)) != given:
        raise UserError(f"run={given} is not a run of this federation; give a run's name, or {LATEST}")
    return copy.name if copy else given
