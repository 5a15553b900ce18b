"""The runs in a kit: how they are named, which is the latest, and which are pruned.

Two rules keep a kit from growing. Of the updates that were named automatically, the newest `keep` stay. Unfinished work
goes once three later runs have begun. A run that the operator named, and the last one with every forecast, always stay.
"""

import logging
import re
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from fedcarbon import state
from fedcarbon.common.errors import UserError
from fedcarbon.storage.folder import PARTIAL, WORK
from fedcarbon.storage.results import Run

LATER_RUNS = 3  # after which unfinished work counts as abandoned
_AUTOMATIC_UPDATE = re.compile(r"update-\d{8}-\d{6}-[0-9a-f]{8}")
_DELETED = ".deleted"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Record:
    """A finished run, as the entry `deployment` of its `run.json` describes it.

    Attributes:
        origin: The token of the run with which its chain of updates began.
        no_forecast: Why, for each site that got none.
    """

    name: str
    token: str
    origin: str
    finished: datetime
    no_forecast: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "Record | None":
        """The record in a run's folder, or `None` if that holds no finished run of a deployment."""
        with suppress(UserError, KeyError, TypeError, ValueError):
            saved = Run(folder).info["deployment"]
            written = datetime.fromtimestamp((folder / "run.json").stat().st_mtime, UTC)
            return state.convert(cls, {"origin": saved["token"], "finished": written} | saved)  # format 1 has neither
        return None

    def entry(self) -> dict[str, object]:
        """The record as the entry `deployment` of `run.json`."""
        return vars(self) | {"finished": self.finished.isoformat()}


def automatic_name(runs: Path, command: str, mark: str) -> str:
    """The name of the interrupted run whose settings have this `mark`, or else a new one with the time in it."""
    for name in unfinished(runs):
        if name.startswith(f"{command}-") and f"-{mark}" in name:
            return name
    while (runs / (name := f"{command}-{datetime.now(UTC):%Y%m%d-%H%M%S}-{mark}")).exists():
        time.sleep(1)
    return name


def finished(runs: Path) -> list[Record]:
    """The finished runs in the folder `runs`, the latest last. A copy under another name is not one of them."""
    records = {folder.name: Record.read(folder) for folder in runs.glob("[!.]*/")}
    own = [record for name, record in records.items() if record and record.name == name]
    return sorted(own, key=lambda record: record.finished)


def unfinished(runs: Path) -> dict[str, Path]:
    """The folders of the runs that were interrupted, or are being built, by name."""
    return {folder.stem.removeprefix("."): folder for folder in sorted(runs.glob(f".*{PARTIAL}"))}


def last_touched(folder: Path) -> datetime:
    """When an unfinished run last saved its state."""
    times = (path.stat().st_mtime for path in (folder, folder / WORK) if path.exists())
    return datetime.fromtimestamp(max(times, default=0), UTC)


def prune(runs: Path, keep: int, work: Iterable[Path] = ()) -> None:
    """Applies this module's rules to the folder `runs`, and to the folders of unfinished `work` outside it."""
    records = finished(runs)
    touched = {folder: last_touched(folder) for folder in (*unfinished(runs).values(), *work)}
    times = [*touched.values(), *(record.finished for record in records)]
    for folder, moment in touched.items():
        if sum(other > moment for other in times) >= LATER_RUNS:
            log.info("Deleting the abandoned work %s", folder)
            shutil.rmtree(folder)
    last_good = [record for record in records if not record.no_forecast][-1:]
    for record in [record for record in records if is_automatic_update(record.name)][:-keep]:
        if record not in last_good:
            log.info("Deleting the old run %s, as keep is %d", record.name, keep)
            (runs / record.name).rename(runs / f".{record.name}{_DELETED}")  # so that half a run is never found
    for folder in runs.glob(f".*{_DELETED}"):
        shutil.rmtree(folder)


def is_automatic_update(name: str) -> bool:
    """Whether `automatic_name` gave this name to an update."""
    return bool(_AUTOMATIC_UPDATE.fullmatch(name))
