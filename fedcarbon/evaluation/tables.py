"""Forecast results as the CSV files that users open."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from fedcarbon.evaluation.forecasts import Band, ForecastResult
from fedcarbon.evaluation.metrics import measure
from fedcarbon.state import Array, replacing
from fedcarbon.storage.spreadsheets import as_text

Columns = Mapping[str, Any]
LEADS = 28


def quantile_name(level: float) -> str:
    return f"q{100 * level:.10g}"


def quantile_columns(table: pd.DataFrame) -> list[str]:
    return list(table.filter(regex=r"^q\d").columns)


def read_forecast(path: Path) -> pd.DataFrame:
    """A `forecast.csv` with its names and times as they are written, so that it can be written out again."""
    return pd.read_csv(path, dtype={"site": "str", "unit": "str", "forecast": float}, keep_default_na=False)


def backtest_tables(result: ForecastResult) -> dict[str, pa.Table]:
    leads = np.arange(1, result.band.point.shape[1] + 1)
    return {
        "backtest": _rows(result, result.band, {}, {"actual": result.actual}),
        "metrics": _table(result, {"lead": leads, **measure(result, by_lead=True)}),
    }


def forecast_tables(result: ForecastResult) -> dict[str, pa.Table]:
    tables = {"forecast": _rows(result, result.band, {}, {})}
    if result.parts:
        parts = [_rows(result, band, {"part": as_text(name)}, {}) for name, band in result.parts.items()]
        tables["parts"] = pa.concat_tables(parts)
    if totals := result.totals:
        observed = np.array([total.observed for total in totals])
        ahead = np.array([result.band.point[0, slice(*total.leads)].sum() for total in totals])
        certain = np.array([0 if total.filled else total.observed for total in totals])
        floor = -np.inf if result.band.quantiles.min() < 0 else certain
        quantiles = np.maximum(observed + ahead + np.array([total.offsets for total in totals]).T, floor)
        columns = {"period": [total.period for total in totals], "total": observed + ahead}
        columns |= dict(zip(map(quantile_name, result.levels), quantiles, strict=True))
        columns |= {"observed": observed, "forecast": ahead, "steps_filled": [total.filled for total in totals]}
        tables["totals"] = _table(replace(result, unit=totals[0].unit), columns)
    return tables


def write(tables: Mapping[str, pa.Table], folder: Path) -> None:
    for name, table in tables.items():
        with replacing(folder / f"{name}.csv") as path:
            csv.write_csv(table, path, csv.WriteOptions(quoting_header="none"))


def _rows(result: ForecastResult, band: Band, labels: Columns, extra: Columns) -> pa.Table:
    """A row for each origin and lead."""
    times = pa.array(result.times)
    if len(result.times[0]) == len("2000-01-01"):
        times = times.cast(pa.date32())  # which is written without quotes
    kept = (result.targets < len(times)) & _written(*band.point.shape)
    rows, leads = np.nonzero(kept)
    numbers = {
        "forecast": band.point,
        **dict(zip(map(quantile_name, result.levels), band.quantiles, strict=True)),
        **extra,
    }
    columns = {name: pa.repeat(label, len(rows)) for name, label in labels.items()}
    columns |= {"origin": times.take(result.origins[rows]), "time": times.take(result.targets[kept])}
    return _table(result, columns | {name: array[kept] for name, array in numbers.items()} | {"lead": leads + 1})


def _written(origins: int, horizon: int) -> Array:
    """(origins, leads): the forecasts that get a row. A long horizon has about the rows of one of `LEADS` steps.

    Lead 1 is written for every origin, and the later leads for every few. The gap between those shares no factor with
    7, 12 or 24, so that they fall on every weekday, month and hour.
    """
    gap = max(horizon // LEADS, 1)
    while math.gcd(gap, 7 * 24) > 1:
        gap += 1
    return (np.arange(origins) % gap == 0)[:, None] | (np.arange(horizon) == 0)


def _table(result: ForecastResult, columns: Columns) -> pa.Table:
    arrays = {name: pa.array(column, from_pandas=True) for name, column in columns.items()}
    count = len(next(iter(arrays.values())))
    unit = pa.scalar(result.unit and as_text(result.unit), pa.string())
    return pa.table({"site": pa.repeat(as_text(result.site), count), **arrays, "unit": pa.repeat(unit, count)})
