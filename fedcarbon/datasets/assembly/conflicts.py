"""Why a site has two values where it should have one, and the setting that chooses between them."""

import re

import numpy as np
import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import listed, moment, setting
from fedcarbon.datasets.layouts.records import LEVELS, Records
from fedcarbon.datasets.layouts.zones import zone_advice
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.datasets.tables.cells import YEAR, filled, words
from fedcarbon.datasets.tables.selection import names_in
from fedcarbon.datasets.tables.table import Column, Table, label

_REMARKS = re.compile(r"\b(flags?|notes?|footnotes?|comments?|remarks?|quality|obs status)\b")


def conflicting_values(
    records: Records, rows: np.ndarray, site: str, time: pd.Timestamp, covariate: str | None, settings: DataSettings
) -> UserError:
    """The error for `rows` of the records, which share a site, a part and a time but not their value or covariate."""
    if covariate:
        return UserError(
            f"{site} has different values of {covariate!r} for {moment(time)}; a covariate needs one for each site "
            "and time, so correct it or take it out of data.past and data.future"
        )
    part = records.part[rows[0]]
    fact = f"{site} has different values for {moment(time)}{f' in {part}' if part else ''}"
    tables = [records.tables[at] for at in np.unique(records.table[rows])]
    if len(tables) > 1:
        by_file = "" if settings.site == "file" else ", or set data.site=file if each is a site"
        names = listed(table.name for table in tables)
        return UserError(f"{fact}, in {names}; read only one of them (data.path, data.sheet){by_file}")
    table = tables[0]
    fact += f" ({table.name}, rows {listed(table.rows[records.row[rows]], 4)})"
    differing = _differing(records, rows)
    repeated = zone_advice(np.array([time.to_datetime64()])) if time.tz is None and 0 < time.hour <= 3 else ""
    if differing and "data.timezone=" not in repeated:
        summed = ",".join([*_part_labels(records, rows[0]), *differing])
        can_sum = all(filled(table.columns[name].cells).all() for name in differing)
        by_sum = f"or sum them with {setting('part', summed)}, " if can_sum else ""
        return UserError(
            f"{fact}, which differ in {listed(differing)}; choose one series with {_where(differing, settings)}, "
            f"{by_sum}or name the column in data.site"
        )
    fix = "remove the wrong row, or name the column that tells them apart in data.site or data.part"
    return UserError(f"{fact}; {repeated or fix}")


def unlike_units(records: Records, rows: np.ndarray, site: str, units: list[str], settings: DataSettings) -> UserError:
    """The error for a site whose observed records, `rows`, are in several units."""
    fact = f"{site} has values in unlike units ({listed(units)}), which cannot be one series"
    by_unit = rows[np.unique(records.unit.codes[rows], return_index=True)[1]]
    if len(set(records.table[by_unit])) == 1:
        # Rows of one part and time show every column in which the series differ, and not only the unit.
        alike = rows[(records.time[rows] == records.time[rows].min()) & (records.table[rows] == records.table[rows[0]])]
        alike = alike[records.part.codes[alike] == records.part.codes[alike].min(initial=len(records.part.categories))]
        differing = _differing(records, alike) or _differing(records, by_unit)
        if differing:
            return UserError(f"{fact}; choose with {_where(differing, settings)}")
    return UserError(f"{fact}; choose with data.value or data.path, or state in data.unit that they are the same")


def choosing_part(records: Records, rows: np.ndarray, settings: DataSettings, part: str) -> str:
    """The setting that reads only this part, of a site whose records are `rows`."""
    row = rows[np.asarray(records.part[rows] == part).argmax()]
    labels = _part_labels(records, row)
    if labels:
        return _where(labels, settings)
    table = records.tables[records.table[row]]
    return setting("value", next((name for name in table.columns if name.startswith(part)), part))


def _where(labels: dict[str, str], settings: DataSettings) -> str:
    """A `data.where` setting that adds `labels` to the user's own conditions, which it would replace."""
    given = {name: names_in(wanted) for name, wanted in settings.where.items()}
    return setting("where", {name: each[0] if len(each) == 1 else each for name, each in given.items()} | labels)


def _part_labels(records: Records, row: int) -> dict[str, str]:
    """The columns that name this record's part, with its labels in them."""
    table, part = records.tables[records.table[row]], records.part[row]
    cells = {name: label(column.cells[records.row[row]].as_py()) for name, column in table.columns.items()}
    columns = {cell: name for name, cell in reversed(cells.items()) if cell}
    return {columns[level]: level for level in ([part] if part in columns else part.split(LEVELS)) if level in columns}


def _differing(records: Records, rows: np.ndarray) -> dict[str, str]:
    """The columns of labels in which these records of one table differ, with the labels of one of the records.

    Numbers count as labels only where no words differ, and remarks only where nothing else does.
    """
    if not len(rows):
        return {}
    table = records.tables[records.table[rows[0]]]
    cells = {name: column.cells.take(records.row[rows]).to_pylist() for name, column in sorted(table.columns.items())}
    columns = [table.columns[name] for name in cells if len(set(cells[name])) > 1]
    worded = [column for column in columns if column.kind in ("text", "marker")]
    chosen = (
        [column for column in worded if not _REMARKS.search(words(column.name))]
        or [column for column in columns if _is_code(column, cells[column.name], records.value[rows], table)]
        or worded
    )
    labels = max(zip(*(cells[column.name] for column in chosen), strict=True), default=())
    return {column.name: text for column, text in zip(chosen, labels, strict=True)}


def _is_code(column: Column, cells: list[str], values: np.ndarray, table: Table) -> bool:
    is_value = YEAR.search(column.name) or cells == [f"{value:.15g}" for value in values]
    return all(map(str.isalnum, cells)) and not is_value and 2 * len(column.distinct[1]) <= len(table)
