"""Turns the arguments of the API's functions into settings."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from fedcarbon.common.errors import UserError
from fedcarbon.conf.files import with_file
from fedcarbon.conf.machines import MACHINE_KEYS
from fedcarbon.conf.objects import OBJECT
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
    "targets",
    "rounds",
    "participation",
    "holdout",
    "conditions",
    "clock",
    "compression",
    "client",
    "validation",
    "log",
    "quorum",
    "deadline",
    "privacy",  # its budget may be raised; the saved model's account refuses what would void its bound
}


def frame_of(source: Source) -> pd.DataFrame | None:
    """The source if it is a frame. A path goes into the settings instead."""
    return None if isinstance(source, str | os.PathLike) else source


def tree_of(source: Source, options: Mapping[str, Any]) -> Tree:
    """The keywords as a tree of settings, with the source under `data`."""
    for name in options:
        if "." in name:
            group, key = name.split(".", 1)
            raise UserError(f"in Python, {name} is written as {group}={{{key!r}: ...}}")
    tree = with_file(_with_paths_as_text(options))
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
    saved["conditions"], saved["log"] = {}, {}
    for group in "model", "strategy":
        saved[group] = _passed_again(group, saved.get(group, {}), changes.get(group) or {})
    if "hierarchy" in changes:
        saved["hierarchy"] = {}  # a new one replaces the old
    settings = parse(merge(saved, changes | {"run": str(folder)}))
    if settings.partition.clients:
        raise UserError("a run with partition.clients has made-up sites, which no newer data continues; run again")
    was, now = resolved(parse(saved)), resolved(settings)
    fixed = [key for key in now if key not in _FREE and now[key] != was[key]]
    fixed += [f"data.{key}" for key in ("country", "past", "future") if now["data"][key] != was["data"][key]]
    if fixed:
        raise UserError(f"{fixed[0]} is fixed by the saved run; leave it out, or start a new run")
    return settings


def _passed_again(group: str, saved: Tree, given: Tree) -> Tree:
    """A saved entry, with the object in place of its fingerprint if it was one and the user has passed it again.

    The code may have changed in ways that do no harm. A saved module checks by itself that it computes the same.
    """
    if OBJECT not in saved or OBJECT not in given:
        return saved
    if given["name"] != saved["name"]:
        raise UserError(f"the run was trained with the {group} {saved['name']!r}; pass that, not {given['name']!r}")
    return saved | {OBJECT: given[OBJECT]}
