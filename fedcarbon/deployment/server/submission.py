"""`deploy run` and `deploy update`: starts a run on the server, and follows it to its end."""

import json
import re
import shutil
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import httpx
from flwr.common.serde import user_config_from_proto

from fedcarbon.common.errors import UserError, choices
from fedcarbon.common.progress import Progress
from fedcarbon.common.validation import validate
from fedcarbon.conf.settings import Tree
from fedcarbon.deployment.processes import START_UP
from fedcarbon.deployment.provisioning.kits import ServerKit
from fedcarbon.deployment.server.control import Control, connected
from fedcarbon.deployment.server.progress import Standing
from fedcarbon.deployment.server.run_config import RunConfig
from fedcarbon.deployment.ticket import RUNS
from fedcarbon.storage.folder import building, check_free
from fedcarbon.storage.results import Run

POLL = 0.5  # seconds
_FAILED = "ServerApp failed with exception: "  # Flower's words before an error's own


def submit(kit: ServerKit, settings: Tree, earlier: str | None, progress: Progress) -> Run:
    """The results are in each kit's `runs`, under the last name in `output`. The server's are copied to `output`."""
    settings, runs = dict(settings), kit.folder / RUNS
    output = Path(str(given)).expanduser().resolve() if (given := settings.pop("output", None)) else None
    config = {"patience": settings.pop("patience")} if "patience" in settings else {}
    config |= {"name": _name(output) if output else "", "earlier": _earlier(kit, earlier) if earlier else ""}
    order = validate(RunConfig, config | {"settings": json.dumps(settings, sort_keys=True, ensure_ascii=False)})
    order.parsed(runs)
    target = order.target(runs)
    if output:
        check_free(output, work="")
    if not kit.sites:
        raise UserError("the federation has no sites; add some with `fedcarbon deploy add`")
    with connected(kit) as control:
        _follow(control, _start(control, order), kit, progress)
    if not output or output == target:
        return Run(target)
    with building(output, work="") as folder:
        shutil.copytree(target, folder, dirs_exist_ok=True)
    return Run(output)


def _start(control: Control, order: RunConfig) -> int:
    """A run outlives a command that was killed or cut off, and the same command takes it up again."""
    if not (active := control.active()):
        return control.start(asdict(order))
    if user_config_from_proto(active.override_config) != asdict(order):
        raise UserError("another run is going on; wait for it, or end it with `fedcarbon deploy stop`")
    return active.run_id


def _follow(control: Control, number: int, kit: ServerKit, progress: Progress) -> None:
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
        raise UserError(status.details.removeprefix(_FAILED))
    if status.sub_status != "completed":
        raise UserError(f"the run {status.sub_status} ({status.details or 'by request'}); repeat the command to resume")


def _name(output: Path) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "-", output.name).strip("-_")[:64]


def _earlier(kit: ServerKit, given: str) -> str:
    """From a run's name, or from a copy of its folder."""
    names = sorted(folder.name for folder in kit.finished)
    name = given
    with suppress(UserError, KeyError):
        name = Run(Path(given).expanduser()).info["deployment"]["name"]
    if name not in names:
        raise UserError(f"run={given} is not a run of this federation; {choices(name, names) if names else 'make one'}")
    return name
