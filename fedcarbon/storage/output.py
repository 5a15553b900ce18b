"""Builds a command's output folder, and closes it with its tables, `config.yaml` and `run.json`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from fedcarbon.storage import spreadsheets
from fedcarbon.storage.folder import building, destination
from fedcarbon.storage.provenance import identity, seal


@dataclass
class Draft:
    """An output folder that is being built. A command fills in these fields, and may write other files itself."""

    folder: Path  # where the files are until the command has finished
    target: Path  # where they are from then on
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # each is written as NAME.csv
    info: dict[str, Any] = field(default_factory=dict)  # for `run.json`
    config: dict[str, Any] | None = None  # for `config.yaml`

    @property
    def report(self) -> Path:
        return self.folder / "report.html"


@contextmanager
def output_folder(
    command: str, output: str | None, *facts: object, resumable: bool = False, started: float | None = None
) -> Iterator[Draft]:
    """Gives a draft, which becomes the output folder if the block succeeds.

    Args:
        command: The command's name.
        output: The user's folder, or `None` for one under `runs/` that is named after the work.
        facts: All that determines the results. Only results with the same facts may be overwritten.
        resumable: Whether to go on in the folder that an interrupted command left.
        started: The `time.perf_counter()` from which the total time counts; by default now.
    """
    started = started or time.perf_counter()
    work = identity(command, *facts)
    target = destination(output, command, work)
    with building(target, work, resumable) as folder:
        draft = Draft(folder, target)
        yield draft
        for name, table in draft.tables.items():
            spreadsheets.write(table, folder / f"{name}.csv")
        seal(folder, work, draft.info | {"seconds": {"total": time.perf_counter() - started}}, draft.config)
