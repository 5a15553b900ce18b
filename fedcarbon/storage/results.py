"""A finished folder, as the API hands it to the caller."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd
import yaml

from fedcarbon.common.errors import UserError
from fedcarbon.storage.paths import join_paths
from fedcarbon.storage.spreadsheets import GUARD

_DRIVER_LABELS = ("scenario", "series", "driver", "factor", "feature", "term")


def saved_table(name: str) -> "cached_property[pd.DataFrame]":
    """An attribute of a `Run` that reads NAME.csv on first use."""
    return cached_property(lambda run: run.table(name))


@dataclass(frozen=True)
class Run:
    """The results in a folder. Each table is read on first use."""

    folder: Path
    # The columns of text, even where it looks like a number.
    labels: ClassVar[tuple[str, ...]] = ("site", "part", "period", "unit", *_DRIVER_LABELS)

    def __post_init__(self) -> None:
        object.__setattr__(self, "folder", Path(self.folder).absolute())

    @cached_property
    def info(self) -> dict[str, Any]:
        """The content of `run.json`."""
        try:
            return json.loads((self.folder / "run.json").read_text(encoding="utf-8"))
        except (OSError, ValueError) as error:
            raise UserError(f"{self.folder} holds no finished run; give the folder that a command wrote") from error

    @property
    def settings(self) -> dict[str, Any]:
        """The content of `config.yaml`, with the full paths from `paths.yaml` if that file is there."""
        config, paths = self.folder / "config.yaml", self.folder / "paths.yaml"
        try:
            full = yaml.safe_load(paths.read_text("utf-8")) if paths.exists() else {}
            return join_paths(yaml.safe_load(config.read_text("utf-8")), full)
        except (OSError, yaml.YAMLError, AttributeError, TypeError, ValueError) as error:
            raise UserError(f"{config} is damaged or missing, or {paths.name} is; restore it, or run again") from error

    backtest = saved_table("backtest")
    forecast = saved_table("forecast")
    metrics = saved_table("metrics")
    parts = saved_table("parts")
    totals = saved_table("totals")
    history = saved_table("history")
    part_totals = saved_table("part_totals")
    anomalies = saved_table("anomalies")
    review = saved_table("review")

    def table(self, name: str) -> pd.DataFrame:
        """Reads NAME.csv, with its labels as text and its times parsed."""
        path = self.folder / f"{name}.csv"
        if not path.exists():
            raise UserError(f"{self.folder} has no {path.name}; the manual says what makes each file")
        table = pd.read_csv(path, dtype=dict.fromkeys(self.labels, "str"), keep_default_na=False, na_values="")
        for column in table.columns.intersection(list(self.labels)):
            table[column] = table[column].str.removeprefix(GUARD)
        for column in table.columns.intersection(["origin", "time"]):
            zoned = table[column].head(1).str.len().gt(len("2000-01-01T00:00:00")).any()
            table[column] = pd.to_datetime(table[column], format="ISO8601", utc=bool(zoned))
        return table
