"""Turns the arguments of the API's functions into settings."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict

from fedcarbon.common.errors import UserError
from fedcarbon.conf.machines import MACHINE_KEYS
from fedcarbon.conf.settings import Settings, Tree, merge, parse, resolved

if TYPE_CHECKING:
    import pandas as pd

    from fedcarbon.storage.results import Run

    Source: TypeAlias = pd.DataFrame | str | os.PathLike[str] | None

# What a saved model does not depend on.
_FREE = {
    "data",
    "output",
    "run",
    *MACHINE_KEYS,
    "quantiles",
    "totals",
    "until",
    "by_part",
    "hierarchy",
    "rounds",
    "participation",
    "holdout",
    "conditions",
    "quorum",
    "deadline",
    "privacy",  # its budget may be raised; the saved model's account refuses what would void its bound
}


class RunOptions(TypedDict, total=False):
    """The settings of a forecasting run. See docs/settings.md."""

    data: str | Mapping[str, Any]
    model: str | Mapping[str, Any]
    strategy: str | Mapping[str, Any]
    privacy: str | Mapping[str, Any]
    mode: Literal["federated", "local", "centralized"]
    rounds: int
    participation: float
    holdout: Sequence[str]
    conditions: Mapping[str, Any]
    horizon: int
    until: str | int
    test_start: str
    test_end: str
    quantiles: Sequence[float]
    totals: Sequence[Literal["month", "quarter", "year"]]
    by_part: bool
    delay: Mapping[str, int]
    hierarchy: Mapping[str, Sequence[str]]
    quorum: float
    deadline: float
    seed: int
    runtime: str | Mapping[str, Any]
    workers: int
    device: Literal["auto", "cpu", "cuda"]
    output: str | os.PathLike[str]


def frame_of(source: Source) -> pd.DataFrame | None:
    """The source if it is a frame. A path goes into the settings instead."""
    return None if isinstance(source, str | os.PathLike) else source


def tree_of(source: Source, options: Mapping[str, Any]) -> Tree:
    """The keywords as a tree of settings, with the source under `data`."""
    for name in options:
        if "." in name:
            group, key = name.split(".", 1)
            raise UserError(f"in Python, {name} is written as {group}={{{key!r}: ...}}")
    tree = merge({}, _with_paths_as_text(options))
    if isinstance(source, str | os.PathLike):
        return merge(tree, {"data": {"path": os.fspath(source)}})
    return tree if source is None else merge(tree, {"data": {"source": "frame", "path": None}})


def _with_paths_as_text(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _with_paths_as_text(item) for key, item in value.items()}
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def continuing(run: Run | str | Path, changes: Tree) -> Settings:
    """The saved run's settings, with the user's changes. Those that the saved model depends on are refused."""
    given = getattr(run, "folder", run)
    if not isinstance(given, str | os.PathLike):
        raise UserError("give the saved run or its folder first, and then the newer data")
    folder = Path(given).expanduser()
    if not (folder / "model").is_dir() or not (folder / "config.yaml").is_file():
        raise UserError(f"run={folder} holds no saved model; give the folder that `run` or `update` wrote")
    from fedcarbon.storage.results import Run

    saved = {key: value for key, value in Run(folder).settings.items() if key not in MACHINE_KEYS}
    saved["conditions"] = {}
    if "hierarchy" in changes:
        saved["hierarchy"] = {}  # a new one replaces the old
    settings = parse(merge(saved, changes | {"run": str(folder)}))
    was, now = resolved(parse(saved)), resolved(settings)
    fixed = [key for key in now if key not in _FREE and now[key] != was[key]]
    fixed += [f"data.{key}" for key in ("country", "past", "future") if now["data"][key] != was["data"][key]]
    if fixed:
        raise UserError(f"{fixed[0]} is fixed by the saved run; leave it out, or start a new run")
    return settings
