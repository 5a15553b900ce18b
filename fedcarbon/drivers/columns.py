"""The columns of the user's files or frame as numbers and labels, through the product's reader."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import listed
from fedcarbon.datasets.limits import enough_memory
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.datasets.tables.cells import kind, trimmed
from fedcarbon.datasets.tables.read import frame_table, read_tables
from fedcarbon.datasets.tables.selection import selected
from fedcarbon.datasets.tables.table import Column, Table, UnusableTable, plain_code, spelling
from fedcarbon.state import Array

_WITH_UNIT = re.compile(r"-?(?P<before>[$€£¥])? ?-?[\d.,]*\d(?(before)| ?(?P<after>[%°]\w?|(?<= )[^\d\s].{0,11}))")


def tables(data: DataSettings, frame: pd.DataFrame | None, notes: list[str]) -> list[Table]:
    """The frame as a table if there is one, else the tables at `data.path`."""
    if frame is not None:
        return [frame_table(frame, data)]
    if data.path is None:
        raise UserError("say which table to use, with data.path=FILE")
    with enough_memory():
        return read_tables(data.path, data, notes)


def holding(found: list[Table], names: Sequence[str], key: str, data: DataSettings, notes: list[str]) -> list[Table]:
    """The tables that have these columns, with the rows that `data.where` and `data.without` leave."""
    kept, faults = [], []
    for table in found:
        try:
            for name in names:
                table.find(name, key)
            kept.append(selected(table, data))
        except UnusableTable as fault:
            faults.append((len(table), table.name, str(fault)))
    if not kept:
        raise UnusableTable(max(faults)[2])  # the largest table is the one that the user means
    notes += [f"Skipped a table: {fault.partition(';')[0]}" for _, _, fault in faults]
    return kept


def stacked(found: Sequence[Table], names: Sequence[str], labels: Collection[str], key: str) -> pd.DataFrame:
    """These columns of all the tables, `labels` as categories and the rest as numbers, indexed by row number."""

    def whole(name: str) -> Array | pd.Categorical:
        if name in labels:
            return pd.Categorical(_labels(found, name, key))
        return np.concatenate([numbers(table, table.find(name, key)) for table in found])

    rows = pd.Index(np.concatenate([table.rows for table in found]), name="row")
    return pd.DataFrame({name: whole(name) for name in names}, index=rows)


def numbers(table: Table, column: Column) -> Array:
    """The column as floats, without a unit that is typed beside every number."""
    unit = typed_unit(column)
    if not unit:
        return table.numbers(column)
    table.notes.append(f"Took {unit!r} as the unit of {column.name!r}")
    return table.numbers(replace(column, cells=trimmed(pc.replace_substring(column.cells, unit, ""))))


def typed_unit(column: Column) -> str | None:
    """The unit that is typed beside every number, as in 2.4 L, 35% or $12."""
    cells = [cell for cell in column.sample if kind(cell) != "marker"]
    units = {found and (found["before"] or found["after"]) for found in map(_WITH_UNIT.fullmatch, cells)}
    return units.pop() if len(units) == 1 else None


def sites(found: Sequence[Table], name: str | None) -> tuple[str | None, Array | None]:
    """The name of the column of sites and each row's site; None for both without a `name`."""
    if name is None:
        return None, None
    if name == "file" and name not in found[0].columns:
        return name, np.repeat(np.array([table.path.name for table in found], object), list(map(len, found)))
    cells = pd.Series(_labels(found, name, "data.site"))
    usual = {spelling(site): site for site in cells.value_counts().index[::-1]}
    odd = sorted({*cells.dropna()} - {*usual.values()})
    if odd:
        found[0].notes.append(f"Took as the same: {listed(f'{site!r} and {usual[spelling(site)]!r}' for site in odd)}")
    return found[0].find(name, "data.site").name, respelt(cells, usual.values()).to_numpy(object)


def _labels(found: Sequence[Table], name: str, key: str) -> Array:
    """The column's cells in all the tables, with the code 1.0 written as 1."""
    each = (table.find(name, key).labels.map(plain_code, na_action="ignore") for table in found)
    return np.concatenate([np.asarray(labels, object) for labels in each])


def respelt(cells: pd.Series, known: Iterable[str]) -> pd.Series:
    """Names as `known` spells them. Files of other years write ACURA as Acura, and spreadsheets write 007 as 7."""
    cells, names = cells.astype("str"), sorted(known)
    alike = {spelling(name): name for name in names}
    codes = {_without_zeros(key): name for key, name in alike.items()}
    keys = {cell: spelling(cell) for cell in cells.dropna().unique()}
    given = {cell: alike.get(key) or codes.get(_without_zeros(key), cell) for cell, key in keys.items()}
    return cells.map(given | dict(zip(names, names, strict=True))).astype("str")


def _without_zeros(code: str) -> str:
    """A code of digits as a spreadsheet would save it again: 007 as 7, and 1.10 as 1.1."""
    return f"{float(code):.15g}" if re.fullmatch(r"\d{1,15}(\.\d+)?", code) else code
