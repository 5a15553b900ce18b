"""Makes forecasts add up that sites have chosen to hand over. In a deployment nothing else brings them together."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.validation import validate
from fedcarbon.conf.settings import Tree
from fedcarbon.evaluation import hierarchy
from fedcarbon.evaluation.tables import quantile_columns, read_forecast
from fedcarbon.job import Names
from fedcarbon.storage.output import output_folder
from fedcarbon.storage.results import Run
from fedcarbon.storage.spreadsheets import from_text


@dataclass(frozen=True)
class _Settings:
    forecasts: Names
    hierarchy: dict[str, Names]
    output: str | None = None


def reconcile(tree: Tree) -> Run:
    settings = validate(_Settings, tree)
    table = pd.concat(map(_read, settings.forecasts), ignore_index=True)
    names, sites = hierarchy.members(settings.hierarchy), table["site"].map(from_text)
    hierarchy.check_names(settings.hierarchy, set(sites))
    rows = [table.index[sites == name] for name in names]
    _check_alike(table, names, rows)
    columns = ["forecast", *quantile_columns(table)]
    widths = table[columns].sub(table["forecast"], axis=0).abs().max(axis=1).to_numpy()
    at = pd.DataFrame(rows).to_numpy().T
    points = table["forecast"].to_numpy()[at]
    table.loc[at.ravel(), columns] += (hierarchy.adjust(settings.hierarchy, points, widths[at]) - points).reshape(-1, 1)
    text = table.to_csv(index=False)
    with output_folder("reconcile", settings.output, text) as draft:
        (draft.folder / "forecast.csv").write_text(text, "utf-8", newline="")
        draft.info["hierarchy"] = settings.hierarchy
    return Run(draft.target)


def _read(name: str) -> pd.DataFrame:
    path = Path(name) / "forecast.csv" if Path(name).is_dir() else Path(name)
    try:
        table = read_forecast(path)
        return table[["site", "origin", "time", "forecast"]].join(table.iloc[:, 4:])
    except (OSError, KeyError, ValueError) as error:
        raise UserError(f"{path} is missing, or is not a forecast.csv of fedcarbon's; check forecasts=") from error


def _check_alike(table: pd.DataFrame, names: Sequence[str], rows: Sequence[pd.Index]) -> None:
    keys = table.filter(["origin", "time", "unit"])
    for name, own in zip(names, rows, strict=True):
        if keys.loc[own].to_numpy().tolist() != keys.loc[rows[0]].to_numpy().tolist():
            raise UserError(f"{name} and {names[0]} differ in times or unit; give each once, all from the same run")
