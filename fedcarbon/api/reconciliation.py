"""Makes forecasts add up that sites have chosen to hand over. In a deployment nothing else brings them together."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.validation import validate
from fedcarbon.conf.settings import Tree
from fedcarbon.evaluation import hierarchy
from fedcarbon.evaluation.calibration import Band
from fedcarbon.evaluation.groups import added_band, step_correlations
from fedcarbon.evaluation.tables import quantile_columns, read_forecast
from fedcarbon.job import Names
from fedcarbon.storage.output import output_folder
from fedcarbon.storage.results import Run
from fedcarbon.storage.spreadsheets import as_text, from_text


@dataclass(frozen=True)
class _Settings:
    forecasts: Names
    hierarchy: dict[str, Names]
    output: str | None = None


def reconcile(tree: Tree) -> Run:
    """Writes the sites' forecasts, moved so that they add up, and those of the parents that are not sites."""
    settings = validate(_Settings, tree)
    table = pd.concat(map(_read, settings.forecasts), ignore_index=True)
    rows = {from_text(site): table.loc[own] for site, own in table.groupby("site", sort=False).groups.items()}
    parents, groups = hierarchy.split(settings.hierarchy, rows)
    _check_alike([(name, rows[name]) for name in hierarchy.members(settings.hierarchy) if name in rows])
    if parents:
        names = hierarchy.members(parents)
        bands = [_band(rows[name]) for name in names]
        points = hierarchy.adjust(parents, np.stack([band.point for band in bands], axis=-1), hierarchy.widths(bands))
        for at, name in enumerate(names):
            rows[name] = _with_band(rows[name], hierarchy.holding(bands[at], points[..., at], _levels(table)))
    notes = []
    misses = _misses(settings.forecasts) if groups else pd.DataFrame()
    for name, inner in groups.items():
        known = misses.reindex(columns=inner).dropna()
        if known.empty:
            notes.append(f"{name}: its members were taken to err together; give their folders, with backtest.csv")
        horizon = len(rows[inner[0]])
        correlation = step_correlations(known.to_numpy().T, horizon)
        band = added_band([_band(rows[site]) for site in inner], correlation)
        rows[name] = _with_band(rows[inner[0]], band).assign(site=as_text(name))
    text = pd.concat(rows.values()).to_csv(index=False)
    with output_folder("reconcile", settings.output, text) as draft:
        (draft.folder / "forecast.csv").write_text(text, "utf-8", newline="")
        draft.config = {"forecasts": settings.forecasts, "hierarchy": settings.hierarchy}
        draft.info |= {"hierarchy": settings.hierarchy, "notes": notes}
    return Run(draft.target)


def _levels(table: pd.DataFrame) -> list[float]:
    return [float(column[1:]) / 100 for column in quantile_columns(table)]


def _band(rows: pd.DataFrame) -> Band:
    return Band(rows["forecast"].to_numpy(), rows[quantile_columns(rows)].to_numpy(float).T)


def _with_band(rows: pd.DataFrame, band: Band) -> pd.DataFrame:
    return rows.assign(forecast=band.point, **dict(zip(quantile_columns(rows), band.quantiles, strict=True)))


def _misses(given: Sequence[str]) -> pd.DataFrame:
    """The backtests' errors of the runs that were given as folders, with a column for each site."""
    tests = [Run(Path(name)).backtest for name in given if (Path(name) / "backtest.csv").is_file()]
    if not tests:
        return pd.DataFrame()
    table = pd.concat(tests).eval("miss = actual - forecast")
    return table.pivot_table(values="miss", index=["origin", "time"], columns="site")


def _read(name: str) -> pd.DataFrame:
    path = Path(name) / "forecast.csv" if Path(name).is_dir() else Path(name)
    try:
        table = read_forecast(path)
        return table[["site", "origin", "time", "forecast"]].join(table.iloc[:, 4:])
    except (OSError, KeyError, ValueError) as error:
        raise UserError(f"{path} is missing, or is not a forecast.csv of fedcarbon's; check forecasts=") from error


def _check_alike(members: Sequence[tuple[str, pd.DataFrame]]) -> None:
    keys = [rows.filter(["origin", "time", "unit"]).to_numpy().tolist() for _, rows in members]
    for (name, rows), own in zip(members, keys, strict=True):
        if own != keys[0] or rows[quantile_columns(rows)].isna().any(axis=None):
            fix = "give each once, all from the same run"
            raise UserError(f"{name} and {members[0][0]} differ in times, quantiles or unit; {fix}")
