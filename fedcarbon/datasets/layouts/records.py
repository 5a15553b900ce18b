"""Tables of any layout as records of one shape: a site, a part, a time and a value."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import union_categoricals

from fedcarbon.common.errors import UserError
from fedcarbon.common.frequency import DAY
from fedcarbon.common.wording import counted, listed
from fedcarbon.datasets.layouts.dates import Times, parse_times
from fedcarbon.datasets.layouts.fields import field_of
from fedcarbon.datasets.layouts.headless import with_names
from fedcarbon.datasets.layouts.indicators import covariate_columns
from fedcarbon.datasets.layouts.layout import Layout, find_layout
from fedcarbon.datasets.layouts.row_times import row_times
from fedcarbon.datasets.layouts.summaries import without_summaries
from fedcarbon.datasets.layouts.time_columns import find_time_columns
from fedcarbon.datasets.layouts.units import heading_unit, table_unit, without_unit
from fedcarbon.datasets.layouts.zones import NEVER, resolve
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.datasets.tables.cells import words
from fedcarbon.datasets.tables.selection import selected
from fedcarbon.datasets.tables.table import Column, Table

LEVELS = " / "  # between the labels of a part that several columns name


@dataclass(frozen=True)
class Records:
    """Arrays of one length. A label that does not apply is the empty string."""

    site: pd.Categorical
    part: pd.Categorical
    unit: pd.Categorical
    country: pd.Categorical
    time: np.ndarray  # seconds: UTC where there is a `zone`, else as written
    value: np.ndarray
    past: dict[str, np.ndarray]
    future: dict[str, np.ndarray]
    zone: str | None
    # Where each record came from, to explain a conflict.
    tables: list[Table]
    table: np.ndarray
    row: np.ndarray
    measure: str | None = None  # the heading of the values, where all are in one column


def table_records(table: Table, settings: DataSettings) -> Records:
    """The table's records. Where it has no column of sites, their site is the empty string, to be named later."""
    table = selected(with_names(table, settings), settings)
    fields = [column for column in table.columns.values() if field_of(column) in ("month", "quarter")]
    table = without_summaries(table, find_time_columns(table, settings) or fields, settings.time_format)
    layout = find_layout(table, settings)
    width = len(layout.values)
    row = np.tile(np.arange(len(table), dtype=np.int32), width)
    value = np.concatenate([table.numbers(column) for column in layout.values])

    def by_row(columns: list[Column]) -> pd.Categorical:
        labels = _joined([column.labels for column in columns]) if columns else _repeated([""], len(table))
        return labels if width == 1 else labels.take(row)

    headings = _repeated([without_unit(column.name) for column in layout.values], len(table))
    site = headings if layout.across == "sites" else by_row([layout.site] if layout.site else [])
    part = by_row(layout.part)
    if layout.across == "parts":
        part = _joined([part, headings]) if layout.part else headings
    unit = _or_blank(by_row([layout.unit])) if layout.unit else _stated_units(table, layout, settings)
    country = _or_blank(by_row([layout.country] if layout.country else []))
    times = _times(table, layout, row, ~np.isnan(value), settings)

    keep = _placed({"time": np.isnat(times.wall), "site": site.isna(), "part": part.isna()}, value, table, row)
    keys = [site.codes[keep], part.codes[keep]]
    time, zone = resolve(times.take(keep), keys, value[keep], settings.timezone, table.notes)
    if zone and (time == NEVER).any():
        keep, time = np.arange(len(row))[keep][time != NEVER], time[time != NEVER]
    row = row[keep]

    def covariates(columns: list[Column]) -> dict[str, np.ndarray]:
        return {name: cells[row] for column in columns for name, cells in covariate_columns(table, column).items()}

    return Records(
        site=site[keep],
        part=part[keep],
        unit=unit[keep],
        country=country[keep],
        time=time,
        value=value[keep],
        past=covariates(layout.past),
        future=covariates(layout.future),
        zone=zone,
        tables=[table],
        table=np.zeros(len(row), dtype=np.int32),
        row=row,
        measure=None if layout.across or width > 1 else without_unit(layout.values[0].name),
    )


def concatenate(pieces: list[Records]) -> Records:
    """The records of several tables as one. Where the tables are in different zones, the times are shown in UTC."""
    if len(pieces) == 1:
        return pieces[0]
    zoned = {piece.zone: piece.tables[0].name for piece in pieces if piece.zone or (piece.time % DAY).any()}
    if len(zoned) > 1 and None in zoned:
        raise UserError(f"Of {listed(zoned.values())}, only one has UTC offsets; set data.timezone for the other")

    def labels(name: str) -> pd.Categorical:
        return union_categoricals([getattr(piece, name) for piece in pieces], sort_categories=True)

    def array(name: str) -> np.ndarray:
        return np.concatenate([getattr(piece, name) for piece in pieces])

    def covariates(role: str) -> dict[str, np.ndarray]:
        return {
            name: np.concatenate([getattr(p, role).get(name, np.full(len(p.row), np.nan)) for p in pieces])
            for name in {name for piece in pieces for name in getattr(piece, role)}
        }

    return Records(
        site=labels("site"),
        part=labels("part"),
        unit=labels("unit"),
        country=labels("country"),
        time=array("time"),
        value=array("value"),
        measure=pieces[0].measure if len({piece.measure for piece in pieces}) == 1 else None,
        past=covariates("past"),
        future=covariates("future"),
        zone="UTC" if len(zoned) > 1 else next(iter(zoned), None),
        tables=[piece.tables[0] for piece in pieces],
        table=np.repeat(np.arange(len(pieces)), [len(piece.row) for piece in pieces]),
        row=array("row"),
    )


def _times(table: Table, layout: Layout, row: np.ndarray, has_value: np.ndarray, settings: DataSettings) -> Times:
    """Each record's time. The records run down one value column after another, and `row` has each one's row."""
    width = len(layout.values)
    if layout.across == "times" and not layout.time:
        periods = parse_times(pa.array(layout.periods), settings, table.notes)
        if np.isnat(periods.wall).any():
            name = layout.values[np.isnat(periods.wall).argmax()].name
            raise UserError(f"{table.name}: the heading {name!r} is not a date; correct it, or set data.time_format")
        return periods.take(np.repeat(np.arange(width), len(table)))
    if layout.across in (None, "sites", "parts"):
        times = row_times(table, layout.time, settings, has_value.reshape(width, -1).max(axis=0))
        return times if width == 1 else times.take(row)

    # The header has one field of the time, and the rows the others. Set out as a long table, in the order in which
    # people read it, they show where a fiscal year starts.
    order = np.arange(len(row))
    if layout.across == "times":
        headings = Column("heading", pa.array(layout.periods))
    else:
        names = [words(one.name) if layout.across in ("months", "quarters") else one.name for one in layout.values]
        headings = Column(layout.across[:-1], pa.array(names))
        order = order.reshape(width, -1).T.ravel()
    columns = [replace(column, cells=column.cells.take(row[order])) for column in layout.time]
    columns.insert(
        0 if layout.across == "times" else len(columns),
        replace(headings, cells=headings.cells.take(order // len(table))),
    )
    long = replace(table, columns={}, rows=table.rows[row[order]])
    return row_times(long, columns, settings, has_value[order]).take(np.argsort(order))


def _stated_units(table: Table, layout: Layout, settings: DataSettings) -> pd.Categorical:
    shared = table_unit(table) or ""
    own = layout.across != "times"
    units = [settings.unit or (own and heading_unit(column)) or shared for column in layout.values]
    return _repeated(units, len(table))


def _placed(lacking: dict[str, np.ndarray], value: np.ndarray, table: Table, row: np.ndarray) -> np.ndarray | slice:
    """The records that have a time, a site and a part."""
    for role, lacks in lacking.items():
        lost = table.rows[np.unique(row[lacks & ~np.isnan(value)])] if lacks.any() else []
        if len(lost) > max(1, len(table) / 5) or lacks.all():
            raise UserError(
                f"{table.name}: {counted(int(lacks.sum()), 'value')} lack a {role}, from row "
                f"{table.rows[row[lacks.argmax()]]} on; fill it in, or name another column with data.{role}"
            )
        if len(lost):
            table.notes.append(f"Skipped {counted(len(lost), 'row')} with a value but no {role}: row {listed(lost)}")
    lacks = np.logical_or.reduce(list(lacking.values()))
    return ~lacks if lacks.any() else slice(None)


def _repeated(names: list[str], times: int) -> pd.Categorical:
    return pd.Categorical(names).repeat(times)


def _or_blank(labels: pd.Categorical) -> pd.Categorical:
    if not labels.isna().any():
        return labels
    return labels.set_categories(pd.Index(["", *labels.categories], dtype="str")).fillna("")


def _joined(labels: list[pd.Categorical]) -> pd.Categorical:
    if len(labels) == 1:
        return labels[0]
    # A sector's own row leaves the subsector blank.
    joined, *rest = (pd.Series(one).astype("str") for one in labels)
    for finer in rest:
        joined = (joined + LEVELS + finer).fillna(joined).fillna(finer)
    return pd.Categorical(joined)
