"""A finished folder, as the API hands it to the caller."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd
import yaml

from fedcarbon.common.errors import UserError, choices
from fedcarbon.storage.paths import join_paths
from fedcarbon.storage.spreadsheets import GUARD

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

PLOTTED = 4  # sites, by default
_CLOCK = len("2000-01-01T00:00:00")
_MAIN_TABLES = ("totals", "leaderboard", "effects", "trials", "forecast", "predictions")  # a notebook shows the first
_DRIVER_LABELS = ("scenario", "series", "driver", "factor", "feature", "term")


def saved_table(name: str) -> "cached_property[pd.DataFrame]":
    """An attribute of a `Run` that reads NAME.csv on first use."""
    return cached_property(lambda run: run.table(name))


@dataclass(frozen=True)
class Run:
    """The results in a folder: `Run(folder)` opens those of any finished command.

    Each table is a DataFrame that is read on first use. `tables` lists those that this folder has, `info` holds the
    answers in words and the scores, and `plot()` draws the forecast.
    """

    folder: Path
    # The columns of text, even where it looks like a number.
    labels: ClassVar[tuple[str, ...]] = ("site", "part", "period", "unit", "against", "name", *_DRIVER_LABELS)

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
    why = saved_table("why")
    changes = saved_table("changes")
    revisions = saved_table("revisions")
    recent = saved_table("recent")

    @property
    def tables(self) -> list[str]:
        """The names that `table` can read here."""
        return sorted(path.stem for path in self.folder.glob("*.csv"))

    def table(self, name: str, local: bool = False) -> pd.DataFrame:
        """Reads NAME.csv, with its labels as text and its times parsed.

        Args:
            local: Whether times with a zone are given as the site's own clock showed them, and not in UTC.
        """
        path = self.folder / f"{name}.csv"
        if not path.exists():
            raise UserError(f"{self.folder} has no {path.name}; the manual says what makes each file")
        table = pd.read_csv(path, dtype=dict.fromkeys(self.labels, "str"), keep_default_na=False, na_values="")
        for column in table.columns.intersection(list(self.labels)):
            table[column] = table[column].str.removeprefix(GUARD)
        for column in table.columns.intersection(["origin", "time", *["first", "last"] * (name == "revisions")]):
            texts = table[column].astype("str").str[: _CLOCK if local else None]
            zoned = texts.head(1).str.len().gt(_CLOCK).any()
            table[column] = pd.to_datetime(texts, format="ISO8601", utc=bool(zoned))
        return table

    def plot(self, sites: str | Sequence[str] | None = None) -> "Figure":
        """Draws the latest values, the forecast and its band. A notebook shows the Plotly figure that this returns.

        Args:
            sites: One name or several, each of which gets a panel. By default, the four largest.
        """
        from fedcarbon.storage.plots import forecast_figure

        forecast = self.table("forecast", local=True)
        sizes = forecast["forecast"].abs().groupby(forecast["site"]).mean()
        chosen = [sites] if isinstance(sites, str) else list(sites or sizes.nlargest(PLOTTED).index)
        for site in chosen:
            if site not in sizes:
                raise UserError(f"{site!r} was not forecast in this run; {choices(site, sizes.index)}")
        recent = self.table("recent", local=True) if "recent" in self.tables else forecast[:0].assign(value=[])
        return forecast_figure(forecast, recent, chosen)

    def _repr_html_(self) -> str:
        """What a notebook shows: the answers in words, the main table, and the names of the others."""
        info = self.info
        said = info["summary"] if isinstance(info.get("summary"), list) else []
        lines = [" ".join(info.get("answer", [])), *(line for line in said if isinstance(line, str))]
        parts = [f"<p>{escape(line)}</p>" for line in lines if line]
        parts += [
            f"<p><b>{escape(question)}</b> {escape(words)}</p>" for question, words in info.get("questions", {}).items()
        ]
        for name in [name for name in _MAIN_TABLES if name in self.tables][:1]:
            parts.append(self.table(name).dropna(axis=1, how="all").to_html(index=False, max_rows=20, na_rep=""))
        names = escape(", ".join(self.tables))
        parts.append(f"<p>In <code>{escape(self.folder.name)}</code>, <code>.table(name)</code> reads {names}.</p>")
        return "\n".join(parts)
