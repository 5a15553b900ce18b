"""Columns that hold one field of a time, such as the year, the month or the hour."""

import re

import numpy as np

from fedcarbon.datasets.layouts.fiscal import parse_years
from fedcarbon.datasets.tables.cells import CLOCK, filled, words
from fedcarbon.datasets.tables.table import Column, Table

_MONTH_NAMES = (
    "jan feb mar apr may jun jul aug sep oct nov dec",
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august sept oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
)
MONTHS = {name: at + 1 for names in _MONTH_NAMES for at, name in enumerate(names.split())}
WEEKLY = re.compile(r"week|ww|wk|woche|semaine|semana|(?-i:%[VWU])", re.IGNORECASE)  # in a heading or a format
FISCAL = re.compile(r"(fiscal|financial|water|gas|crop) (year|yr)|fy")
_NAMES = {
    "year": rf"year|yr|yyyy|calendar year|jahr|año|année|anno|ano|{FISCAL.pattern}",
    "quarter": r"(fiscal |financial )?(quarter|qtr)|quartal|trimestre",
    "month": r"month|month (name|number|no)|monat|mes|mois",
    "week": r"week|week (number|no)|(iso|calendar) week",
    "day": r"day",
    "hour": r"hour|(hour|hr) end(ing)?|he",
    "minute": r"minute",
    "period": r"((settlement|trading|delivery|dispatch|time) ?)?(period|interval) ?(id|no|number)?|sp|tp|isp|ptu"
    r"|(time )?(block|slot)|hh"
    r"|half ?hour|quarter hour|(trading|delivery|opr) (hour|hr)|hora|ora|stunde|heure|per[ií]odo|période",
}
_WRITTEN = {"month": rf"({'|'.join(MONTHS)})\.?|m[01]\d", "quarter": r"q0?[1-5]"}
_LETTERS = re.compile(r"^(m|q|w|h|he|hh|hr|hour|p|sp|period|week|quarter)[ _]?(?=\d)|\.$|\.0$")


def field_of(column: Column) -> str | None:
    """Which field of a time the column holds, by its name or its cells: one of `_NAMES`, "clock", or None."""
    cells = column.sample
    if column.kind == "text" and 2 * sum(bool(CLOCK.fullmatch(cell)) for cell in cells) > len(cells):
        return "clock"
    if not cells:
        return None
    name = words(column.name)
    named = next((field for field, pattern in _NAMES.items() if re.fullmatch(pattern, name)), None)
    if column.kind == "date":
        years = parse_years(sorted(set(cells)))
        # By itself, 2011-12 is as likely a December.
        return "year" if years and (named == "year" or years.style == "fiscal" or len(years.numbers) > 1) else None
    if named in (None, "period") and column.kind == "text" and not re.search("site|meter|id|name$", name):
        for field, pattern in _WRITTEN.items():
            written = {cell for cell in cells if re.fullmatch(pattern, cell.lower())}
            is_coded = any(re.search(r"\d", cell) for cell in written)  # M01 may as well be a machine
            if len(written) > max(3, 0.6 * len(set(cells))) and (named or not is_coded):
                return field
    if named in ("period", "week", "month", "quarter") and column.kind == "number" and min(map(len, cells)) > 4:
        return None  # a whole time, such as 202401
    if named == "period" and not all(field_number(cell) <= 300 for cell in cells):
        return None
    return named


def field_number(text: str) -> float:
    """The number in a field such as 7, Jul, Q3, W07 or HE7; NaN if there is none."""
    bare = _LETTERS.sub("", text.lower())
    return MONTHS.get(bare, int(bare) if bare.isdecimal() else np.nan)


def field_numbers(table: Table, column: Column) -> np.ndarray:
    """Each row's number in a column that holds one field; NaN where the cell is blank."""
    if column.kind == "number":
        return table.numbers(column)
    codes, cells = column.distinct
    numbers = np.array([field_number(text) for text in cells.to_pylist()], float)[codes]
    is_filled = filled(column.cells)
    table.require(column, ~np.isnan(numbers) | ~is_filled, "is not part of a date; correct it or set data.time")
    return numbers
