"""Tables of any layout as records of one shape: a site, a part, a time and a value."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import union_categoricals

from fedcarbon.common.errors import UserError, choices
from fedcarbon.common.wording import counted, listed
from fedcarbon.datasets.layouts.dates import SECONDS, Times, parse_times
from fedcarbon.datasets.layouts.layout import Layout, find_layout
from fedcarbon.datasets.layouts.time_columns import MONTHS, row_times
from fedcarbon.datasets.layouts.units import heading_unit, table_unit, without_unit
from fedcarbon.datasets.layouts.zones import resolve
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.datasets.tables.cells import words
from fedcarbon.datasets.tables.table import Column, Table, UnusableTable, label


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


def table_records(table: Table, settings: DataSettings) -> Records:
    """A table with no column of sites gives records whose site is still to be named."""
    table = selected(table, settings)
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
    times = _times(table, layout, row, settings)

    keep = _placed({"time": np.isnat(times.wall), "site": site.isna(), "part": part.isna()}, value, table, row)
    site, part, row = site[keep], part[keep], row[keep]
    times = Times(times.wall[keep], times.offset[keep])
    time, zone = resolve(times, [site.codes, part.codes], settings.timezone, table.notes)
    past, future = ({c.name: table.numbers(c)[row] for c in columns} for columns in (layout.past, layout.future))
    origin = np.zeros(len(row), dtype=np.int32)
    return Records(site, part, unit[keep], country[keep], time, value[keep], past, future, zone, [table], origin, row)


def concatenate(pieces: list[Records]) -> Records:
    if len(pieces) == 1:
        return pieces[0]
    zoned = {piece.zone: piece.tables[0].name for piece in pieces if piece.zone or (piece.time % 86_400).any()}
    if len(zoned) > 1:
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
        past=covariates("past"),
        future=covariates("future"),
        zone=next(iter(zoned), None),
        tables=[piece.tables[0] for piece in pieces],
        table=np.repeat(np.arange(len(pieces)), [len(piece.row) for piece in pieces]),
        row=array("row"),
    )


def selected(table: Table, settings: DataSettings) -> Table:
    """The rows that `data.where` keeps and `data.without` does not drop."""
    if table.fault:
        raise UnusableTable(table.fault)
    for key, conditions in (("data.where", settings.where), ("data.without", settings.without)):
        for name, wanted in conditions.items():
            column, kept = table.find(name, key), conditions is settings.where
            texts = [label(str(one)) for one in (wanted if isinstance(wanted, tuple | list) else [wanted])]
            present = column.labels.categories
            named = column.labels.isin(present[present.str.casefold().isin([text.casefold() for text in texts])])
            if kept and not named.any():
                given = ", ".join(texts)
                raise UnusableTable(f"{key}: no row of {table.name} has {name}={given}; {choices(given, present)}")
            if absent := [text for text in texts if text.casefold() not in present.str.casefold()]:
                table.notes.append(f"{key}: no row has {name}={listed(absent)}")
            rows = f"the {counted(int(named.sum()), 'row')} of {len(table):,} with {name}={listed(texts)}"
            table.notes.append(f"{'Kept' if kept else 'Left out'} {rows}")
            table = table.filter(named == kept)
    if not len(table):
        raise UnusableTable(f"{table.name} has no rows; give a table with data in it")
    return table


def _times(table: Table, layout: Layout, row: np.ndarray, settings: DataSettings) -> Times:
    if layout.across == "times":
        periods = parse_times(pa.array(layout.periods), settings, table.notes)
        if (unread := np.isnat(periods.wall)).any():
            name = layout.values[unread.argmax()].name
            raise UserError(f"{table.name}: the heading {name!r} is not a date; correct it, or set data.time_format")
        return periods.take(np.repeat(np.arange(len(layout.periods)), len(table)))
    times = row_times(table, layout.time, settings)
    if len(layout.values) > 1:
        times = times.take(row)
    if layout.across == "months":
        months = np.repeat([MONTHS[words(column.name)] - 1 for column in layout.values], len(table))
        return Times((times.wall.astype("datetime64[M]") + months).astype(SECONDS), times.offset)
    return times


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
    first, *rest = (pd.Series(one).astype("str") for one in labels)
    return pd.Categorical(first.str.cat(rest, sep=" / "))
