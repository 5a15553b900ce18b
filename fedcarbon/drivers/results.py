"""The folder that a command on drivers writes."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pandas as pd

from fedcarbon.conf.files import repeatable
from fedcarbon.conf.machines import MACHINE_KEYS
from fedcarbon.conf.settings import Tree
from fedcarbon.state import digest
from fedcarbon.storage.output import Draft, output_folder
from fedcarbon.storage.results import Run, saved_table

Summary = list[str | dict[str, Any]]  # what the terminal shows: lines, and tables with `headings` and `rows`


@dataclass(frozen=True)
class Regression(Run):
    """The results in a folder. Each table is read on first use."""

    leaderboard = saved_table("leaderboard")
    predictions = saved_table("predictions")


@contextmanager
def writing(
    command: str, config: Tree, output: str | None, data: Iterable[pd.DataFrame], resumable: bool = False
) -> Iterator[Draft]:
    """`output_folder`, identified by the settings and the data on any machines. `info` needs `summary` and `notes`."""
    config = _blanked(config, ["output"])
    with output_folder(command, output, _blanked(config, MACHINE_KEYS), digests(data), resumable=resumable) as draft:
        draft.config = repeatable(config)
        yield draft


def digests(data: Iterable[pd.DataFrame]) -> list[str]:
    """A hash of each table's rows."""
    return [digest(pd.util.hash_pandas_object(table).to_numpy()) for table in data]


def _blanked(config: Tree, keys: Sequence[str]) -> Tree:
    """Sets these keys to `None` at the top of each tree of settings. A study's config holds several such trees."""
    if "data" in config:
        return config | {key: None for key in keys if key in config}
    return {name: _blanked(one, keys) if isinstance(one, dict) else one for name, one in config.items()}
