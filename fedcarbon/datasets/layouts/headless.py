"""Names for the columns of a table that has no header, by what they hold."""

import re
from dataclasses import replace

import numpy as np

from fedcarbon.datasets.layouts.fields import field_number, field_of
from fedcarbon.datasets.layouts.label_columns import is_sector
from fedcarbon.datasets.layouts.units import is_unit
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.datasets.tables.cells import YEAR
from fedcarbon.datasets.tables.table import Column, Table

_DATE_AS_NUMBER = re.compile(r"(19|20)\d\d[0-5]\d(\d\d){0,4}|1\d{9}(\d{3})?")  # 202401, 20240131, or Unix time
_DECIMAL_YEAR = re.compile(r"(18|19|20)\d\d\.\d+")
_NEXT_FIELD = {"year": ("month", 1, 13), "month": ("day", 1, 31), "day": ("hour", 0, 24), "date": ("period", 0, 300)}


def with_names(table: Table, settings: DataSettings) -> Table:
    """The table with its columns called site, date, sector, value and so on, where that is plain.

    The others stay "column 3" and the like, as does any that a setting names so.
    """
    if table.has_header:
        return table
    given = f"{settings.site} {settings.time} {settings.value} {settings.part} {settings.past} {settings.future}"
    given += f" {list(settings.where)} {list(settings.without)}"
    free = [column for column in table.columns.values() if not re.search(rf"{column.name}\b", given)]
    names = {} if settings.time else _time_names(free, table)
    for column in free:
        name = None if column in names else _name(column, table, names)
        if name and name not in names.values():
            names[column] = name
    numbers = [column for column in free if column not in names and column.kind == "number"]
    if len(numbers) == 1 and not settings.value:
        names[numbers[0]] = "value"

    columns = [replace(column, name=names.get(column, name)) for name, column in table.columns.items()]
    table.notes.append(
        f"With no header, took the columns as {', '.join(column.name for column in columns)}; data.header names them"
    )
    return replace(table, columns={column.name: column for column in columns})


def _time_names(columns: list[Column], table: Table) -> dict[Column, str]:
    """The first column of dates or years, and those straight after it that divide its periods."""
    starts = [(column, "date") for column in columns if column.kind == "date" and field_of(column) != "year"]
    starts += [(column, "year") for column in columns if field_of(column) == "year" or _all(YEAR, column)]
    starts += [(column, "date") for column in columns if _all(_DATE_AS_NUMBER, column) or _all(_DECIMAL_YEAR, column)]
    names = dict(starts[:1])
    if not names:
        return names
    following = columns[columns.index(starts[0][0]) + 1 : -1]  # the last column is left for the values
    for column in following:
        name, least, most = _NEXT_FIELD.get(list(names.values())[-1], ("", 0, -1))
        numbers = np.array([field_number(cell) for cell in column.distinct[1].to_pylist()])
        fits = least <= numbers.min() <= 1 + least and most / 13 < numbers.max() <= most and len(numbers) > 4
        if not fits or table.combinations([*names, column]) == table.combinations(list(names)):
            break
        names[column] = name
    return names


def _name(column: Column, table: Table, names: dict[Column, str]) -> str | None:
    if column.kind == "date":
        return "end"
    if field_of(column):
        return "time" if field_of(column) == "clock" else field_of(column)
    if column.kind == "number":
        if "year" in names.values() and _all(_DECIMAL_YEAR, column):
            return "decimal date"
        if "date" in names.values() and all(re.fullmatch(r"1\d{7}00", cell) for cell in column.sample):
            return "timestamp"
        is_first = column is next(iter(table.columns.values()))
        if is_first and all(map(str.isdecimal, column.sample)) and len(table.columns) > len(names) + 1:
            return "site" if len(column.distinct[1]) < len(table) else "row"
        return None
    labels = set(column.sample)
    if column.kind != "text":
        return None
    if all(map(is_unit, labels)):
        return "unit"
    return "sector" if 2 * sum(map(is_sector, labels)) > len(labels) else "site"


def _all(pattern: re.Pattern[str], column: Column) -> bool:
    return bool(column.sample) and all(map(pattern.fullmatch, column.sample))
