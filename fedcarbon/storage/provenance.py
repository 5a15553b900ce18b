"""What names a command's work, and the records that close its folder, without the imports of a run."""

import json
import math
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

import yaml

from fedcarbon import __version__, state
from fedcarbon.state import digest
from fedcarbon.storage.folder import listing
from fedcarbon.storage.paths import split_paths

LIBRARIES = (
    "flwr",
    "torch",
    "statsmodels",
    "arch",
    "xgboost",
    "xgboost-cpu",
    "scikit-learn",
    "lightgbm",
    "holidays",
    "dp-accounting",
    "numpy",
    "pandas",
)


def identity(command: str, *facts: object) -> str:
    """Names a command's work: a hash of the `facts` that determine its results, and then the command."""
    return f"{digest(loose(facts))} {command}"


def seal(folder: Path, work: str, info: dict[str, Any], config: dict[str, Any] | None = None) -> None:
    """Writes `config.yaml` and `paths.yaml`, and then `run.json`, which lists the other files and so must come last."""
    if config is not None:
        shown, paths = split_paths(loose(config))
        write_yaml(folder / "config.yaml", shown)
        if paths:
            write_yaml(folder / "paths.yaml", paths)
    info = {"command": work.split()[1], "work": work, "versions": versions(), **info, "files": listing(folder)}
    (folder / "run.json").write_text(json.dumps(plain(info), indent=1, ensure_ascii=False), "utf-8")


def write_yaml(path: Path, tree: dict[str, Any]) -> None:
    path.write_text(yaml.safe_dump(loose(tree), sort_keys=False, allow_unicode=True), "utf-8")


def loose(value: object) -> Any:
    """Converts a value to dicts, lists, numbers and text."""
    return json.loads(json.dumps(value, default=str))


def versions() -> dict[str, str]:
    found = {name: one.version for name in LIBRARIES for one in metadata.distributions(name=name)}
    return {"fedcarbon": __version__, "format": str(state.FORMAT), "python": platform.python_version(), **found}


def plain(value: Any) -> Any:
    """Replaces NaN and infinity, which JSON lacks, with `None` throughout a value."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
