"""The Python API. It takes the commands' settings as keywords, with dicts where the commands have dots."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, Unpack

import yaml

from fedcarbon.common.errors import UserError
from fedcarbon.common.progress import Progress, quiet
from fedcarbon.conf import catalog
from fedcarbon.conf.machines import MACHINE_KEYS
from fedcarbon.conf.settings import Settings, Tree, merge, parse, resolved
from fedcarbon.simulation import workers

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


class Options(TypedDict, total=False):
    """See docs/settings.md."""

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
    test_start: str
    test_end: str
    quantiles: Sequence[float]
    totals: Sequence[Literal["month", "quarter", "year"]]
    by_part: bool
    hierarchy: Mapping[str, Sequence[str]]
    quorum: float
    deadline: float
    seed: int
    runtime: str | Mapping[str, Any]
    workers: int
    device: Literal["auto", "cpu", "cuda"]
    output: str | os.PathLike[str]


@dataclass(frozen=True)
class Inspection:
    source: str
    frequency: str
    sites: pd.DataFrame  # a row for each
    series: pd.DataFrame  # site, time, value
    notes: tuple[str, ...]
    citation: str | None


def run(source: Source = None, /, *, progress: Progress = quiet, **options: Unpack[Options]) -> Run:
    """Trains on a frame or a path, backtests, forecasts past the end of the data, and writes the report."""
    settings = parse(tree_of(source, options))
    if settings.run:
        raise UserError("run= is for `forecast` and `update`; leave it out to start a new run")
    return _call("run", settings, source, progress)


def update(
    run: Run | str | Path, source: Source = None, /, *, progress: Progress = quiet, **options: Unpack[Options]
) -> Run:
    """Trains on from a saved run with appended or revised data, or new sites. The saved run is left as it is."""
    settings = continuing(run, tree_of(source, options))
    return _call("update", settings, source, progress)


def forecast(
    run: Run | str | Path, source: Source = None, /, *, progress: Progress = quiet, **options: Unpack[Options]
) -> Run:
    """Forecasts from a saved run with newer data, without training."""
    settings = continuing(run, tree_of(source, options))
    from fedcarbon.api import forecasting

    return forecasting.forecast(forecasting.Call(settings, frame_of(source), [], progress))


def inspect(source: Source = None, /, **options: Unpack[Options]) -> Inspection:
    """Says how the data was understood. With `output`, also writes its observed points to `series.csv`."""
    settings = parse(tree_of(source, options))
    from fedcarbon.api.inspection import examine

    return Inspection(**examine(settings, frame_of(source)))


def preload(settings: Settings) -> Sequence[str]:
    return catalog.kind("model", settings.model.name).imports


def _call(command: str, settings: Settings, source: Source, progress: Progress) -> Run:
    # The workers start first, and do their imports while this process does its own and reads the data.
    with workers.started(settings, preload(settings)) as started:
        from fedcarbon.api import forecasting

        return getattr(forecasting, command)(forecasting.Call(settings, frame_of(source), started, progress))


def frame_of(source: Source) -> pd.DataFrame | None:
    return None if isinstance(source, str | os.PathLike) else source


def tree_of(source: Source, options: Mapping[str, Any]) -> Tree:
    for group, _, key in (name.partition(".") for name in options if "." in name):
        raise UserError(f"in Python, {group}.{key} is written as {group}={{{key!r}: ...}}")
    tree = merge({}, _with_paths_as_text(options))
    if isinstance(source, str | os.PathLike):
        return merge(tree, {"data": {"path": os.fspath(source)}})
    return tree if source is None else merge(tree, {"data": {"source": "frame", "path": None}})


def _with_paths_as_text(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _with_paths_as_text(item) for key, item in value.items()}
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def continuing(run: Run | str | Path, changes: Tree) -> Settings:
    """The saved run's settings, with the changes that its model can bear."""
    if not isinstance(given := getattr(run, "folder", run), str | os.PathLike):
        raise UserError("give the saved run or its folder first, and then the newer data")
    folder = Path(given).expanduser()
    if not (folder / "model").is_dir() or not (folder / "config.yaml").is_file():
        raise UserError(f"run={folder} holds no saved model; give the folder that `run` or `update` wrote")
    try:
        saved = yaml.safe_load((folder / "config.yaml").read_text(encoding="utf-8")) | {"conditions": {}}
        saved = {key: value for key, value in saved.items() if key not in MACHINE_KEYS}
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise UserError(f"{folder / 'config.yaml'} is damaged; restore it, or run again") from error
    if "hierarchy" in changes:
        saved["hierarchy"] = {}  # a new one replaces the old
    settings = parse(merge(saved, changes | {"run": str(folder)}))
    was, now = resolved(parse(saved)), resolved(settings)
    fixed = [key for key in now if key not in _FREE and now[key] != was[key]]
    fixed += [f"data.{key}" for key in ("country", "past", "future") if now["data"][key] != was["data"][key]]
    if fixed:
        raise UserError(f"{fixed[0]} is fixed by the saved run; leave it out, or start a new run")
    return settings
