"""The folder that a command on drivers writes."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from fedcarbon.common.digests import digest
from fedcarbon.conf.settings import Tree
from fedcarbon.storage import spreadsheets
from fedcarbon.storage.folder import building, destination
from fedcarbon.storage.provenance import identity, seal
from fedcarbon.storage.results import Run

Summary = list[str | dict[str, Any]]  # what the terminal shows: lines, and tables with `headings` and `rows`


@dataclass(frozen=True)
class Regression(Run):
    """The results in a folder. Each table is read on first use."""

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        return self.table("leaderboard")

    @cached_property
    def predictions(self) -> pd.DataFrame:
        return self.table("predictions")


@dataclass
class Draft:
    """What a command leaves in its folder, besides the files that it writes there itself."""

    folder: Path  # until the command has finished
    target: Path  # from then on
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    info: dict[str, Any] = field(default_factory=dict)  # for `run.json`: at least `summary` and `notes`

    @property
    def report(self) -> Path:
        return self.folder / "report.html"


@contextmanager
def writing(command: str, config: Tree, output: str | None, data: Iterable[pd.DataFrame]) -> Iterator[Draft]:
    """The same settings and data may write over their own results, with any number of workers, and no others."""
    started, config = time.perf_counter(), _without(config, "output")
    rows = [digest(pd.util.hash_pandas_object(table).to_numpy()) for table in data]
    work = identity(command, _without(config, "workers"), rows)
    target = destination(output, command, work)
    with building(target, work) as folder:
        yield (draft := Draft(folder, target))
        for name, table in draft.tables.items():
            spreadsheets.write(table, folder / f"{name}.csv")
        seal(folder, work, draft.info | {"seconds": {"total": time.perf_counter() - started}}, config)


def _without(config: Tree, key: str) -> Tree:
    """A study's holds several trees of settings. Within one, such a key is a name of the user's."""
    if "data" in config:
        return config | {key: None} if key in config else config
    return {name: _without(one, key) if isinstance(one, dict) else one for name, one in config.items()}
