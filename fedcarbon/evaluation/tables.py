"""Forecast results as the CSV files that users open."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from fedcarbon.datasets.screening import screen
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.evaluation.anomalies import Anomaly
from fedcarbon.evaluation.calibration import Band, values_ahead
from fedcarbon.evaluation.forecasts import ForecastResult, anomalies_of
from fedcarbon.evaluation.metrics import measure
from fedcarbon.evaluation.totals import Total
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
    reported = result.observed if result.reported is None else result.reported
    return {
        "backtest": _rows(result, result.band, {}, {"actual": values_ahead(reported, result.origins, len(leads))}),
        "metrics": _table(result, {"lead": leads, **measure(result, by_lead=True)}),
    }


def forecast_tables(result: ForecastResult) -> dict[str, pa.Table]:
    tables = {"forecast": _rows(result, result.band, {}, {})}
    if result.parts:
        parts = [_rows(result, band, {"part": as_text(name)}, {}) for name, band in result.parts.items()]
        tables["parts"] = pa.concat_tables(parts)
    if result.totals:
        tables["totals"] = _totals(result, result.totals, {})
    if result.totals and result.part_sums:
        parts = [_totals(result, sums.periods, {"part": as_text(name)}) for name, sums in result.part_sums.items()]
        tables["part_totals"] = pa.concat_tables(parts)
    return tables | {"anomalies": _anomalies(result)}


def anomaly_table(sites: Iterable[SiteSeries]) -> pd.DataFrame:
    """`anomalies.csv`, for a command that writes no forecast to carry it."""
    rows = [(site.name, *astuple(one), site.unit) for site in sites for one in anomalies_of(screen(site))]
    return pd.DataFrame(rows, columns=["site", *(field.name for field in fields(Anomaly)), "unit"]).drop_duplicates()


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
    if result.closed is not None:
        kept &= ~result.closed.take(result.targets, mode="clip")
    rows, leads = np.nonzero(kept)
    numbers = {
        "forecast": band.point,
        **dict(zip(map(quantile_name, result.levels), band.quantiles, strict=True)),
        **extra,
    }
    columns = {name: pa.repeat(label, len(rows)) for name, label in labels.items()}
    columns |= {"origin": times.take(result.origins[rows]), "time": times.take(result.targets[kept])}
    return _table(result, columns | {name: array[kept] for name, array in numbers.items()} | {"lead": leads + 1})


def _totals(result: ForecastResult, totals: Sequence[Total], labels: Columns) -> pa.Table:
    def numbers(name: str) -> Array:
        return np.array([getattr(total, name) for total in totals], float)

    columns: dict[str, Any] = {name: [label] * len(totals) for name, label in labels.items()}
    columns |= {"period": [total.period for total in totals], "total": numbers("total")}
    columns |= {quantile_name(level): [total.quantile(level) for total in totals] for level in result.levels}
    columns |= {"observed": numbers("observed"), "forecast": numbers("forecast")}
    columns |= {"steps_filled": [total.filled for total in totals]}
    columns |= {"previous": numbers("previous"), "change": numbers("change")}
    columns |= {"statistic": ["mean" if total.is_mean else "sum" for total in totals]}
    return _table(replace(result, unit=totals[0].unit), columns)


def _anomalies(result: ForecastResult) -> pa.Table:
    rows = [replace(one, part=one.part and as_text(one.part)) for one in result.anomalies]
    return _table(result, {field.name: [getattr(row, field.name) for row in rows] for field in fields(Anomaly)})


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
