"""Where a table keeps its times: in one column, split over several, or in the header."""

import calendar
import re
from collections import defaultdict
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import listed, setting
from fedcarbon.datasets.layouts.dates import SECONDS, Times, naive, parse_clocks, parse_iso, parse_times
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.datasets.tables.cells import CLOCK, MARKER, TIME_NAME, TOTAL, YEAR, filled, kind, words
from fedcarbon.datasets.tables.table import Column, Table

FIELDS = ("year", "quarter", "month", "week", "day", "hour", "minute")
MONTHS = {
    name.lower(): at for names in (calendar.month_abbr, calendar.month_name) for at, name in enumerate(names) if at
}
_YEAR_WITHIN = re.compile(r"(?<!\d)(?:1[7-9]|2[01])\d\d(?!\d)")
_END = {"end", "ending", "to", "until", "bis", "fin"}


def find_time_columns(table: Table, settings: DataSettings) -> list[Column]:
    """The columns that together give each row's time; none if there are none."""
    if settings.time is not None:
        names = [settings.time] if settings.time in table.columns else settings.time.split(",")
        return [table.find(name, "data.time") for name in names]
    columns = [column for column in table.columns.values() if column.name not in (settings.value, settings.site)]
    fields = {words(column.name): column for column in columns if words(column.name) in FIELDS and column.sample}

    dated = [column for column in columns if column.kind == "date"]
    if "year" in fields and not any(map(_varies, dated)):
        stamps = [c for c in columns if _is_time_as_number(c) and words(c.name) not in FIELDS and not c.is_counter]
        if not any(map(_varies, stamps)) or "day" in fields:
            return _split_time(fields, columns)
    numeric = [column for column in columns if _is_time_as_number(column) and words(column.name) != "year"]
    if not (candidates := list(filter(_varies, dated)) or list(filter(_varies, numeric)) or dated or numeric):
        return []
    date = _only(candidates, table)
    if any(":" in cell and not cell.endswith("00:00:00") for cell in date.sample):
        return [date]
    return [date, *_time_of_day(fields, columns, table)]


def row_times(table: Table, columns: list[Column], settings: DataSettings) -> Times:
    """Each row's time. It is NaT where the cell is empty or says "Total"; any other failure is an error."""
    by_field = {words(column.name): column for column in columns if column.kind != "date"}
    fields = {name: column for name, column in by_field.items() if name in FIELDS and not _is_clock(column)}
    clocks = [column for column in columns if _is_clock(column)]
    if "year" in fields and len(columns) > 1:
        times = naive(_compose(table, fields))
    else:
        date = next((column for column in columns if column not in clocks), columns[0])
        times = _parse(table, date, settings)
        fields = {name: column for name, column in fields.items() if column is not date}
        if odd := [c.name for c in columns if c is not date and c not in clocks and words(c.name) not in FIELDS[-2:]]:
            raise UserError(f"data.time: {odd[0]!r} is not a time of day; give a date column, then its hour or clock")
    wall, offset = times
    for name, seconds in (("hour", 3600), ("minute", 60)):
        if name in fields:
            wall = wall + (table.numbers(fields[name]) * seconds).round().astype("timedelta64[s]")
    for clock in clocks[: len(columns) - 1]:
        since_midnight, offset = parse_clocks(clock.cells)
        _require(table, clock, np.isnat(since_midnight), "is not a time of day; correct it")
        wall = wall + since_midnight
    if settings.timezone and any("utc" in column.name.lower() for column in columns):
        offset = np.nan_to_num(offset)
    return Times(wall, offset)


def find_period_columns(table: Table, settings: DataSettings) -> dict[str, str]:
    """The columns headed by a period, each with that period as text; none if fewer than two are."""
    names = [name for name in table.columns if settings.value is None or fnmatchcase(name, settings.value)]
    periods = {name: name for name in names if YEAR.fullmatch(name) or kind(name) == "date"}
    years = {name: found.pop() for name in names if len(found := set(_YEAR_WITHIN.findall(name))) == 1}
    if len(periods) < 2:
        return _years_in_one_pattern(years, table)
    # The latest year often carries a remark, as in "2023 (provisional)". A heading such as "Change since 1990" or
    # "Target 2030" does not continue the run.
    if all(map(YEAR.fullmatch, periods)):
        run = {int(float(name)) for name in periods}
        for name in sorted(years.keys() - periods.keys(), key=lambda name: (years[name], name)):
            if (year := int(years[name])) not in run and year - 1 in run:
                run.add(year)
                periods[name] = years[name]
                table.notes.append(f"Took the column {name!r} as the year {year}")
    return periods


def _years_in_one_pattern(years: dict[str, str], table: Table) -> dict[str, str]:
    """Headings such as Y1990, Y1991 or co2_1990, co2_1991."""
    patterns: dict[str, dict[str, str]] = defaultdict(dict)
    for name, year in years.items():
        patterns[name.replace(year, "*")][name] = year
    runs = sorted(pattern for pattern, names in patterns.items() if len(names) > 1)
    if len(runs) > 1:
        raise UserError(
            f"{table.name} has several runs of years ({listed(runs)}); choose with {setting('value', runs[0])}"
        )
    return patterns[runs[0]] if runs else {}


def _varies(column: Column) -> bool:
    return len(set(column.sample)) > 1


def _is_clock(column: Column) -> bool:
    return 2 * sum(bool(CLOCK.fullmatch(cell)) for cell in column.sample) > len(column.sample)


def _is_time_as_number(column: Column) -> bool:
    if column.kind != "number":
        return False
    if column.is_counter or "year" in words(column.name).split()[-1:]:
        return all(map(YEAR.fullmatch, column.sample))
    name = words(column.name)
    whole = all(map(str.isdecimal, column.sample))
    named = TIME_NAME.fullmatch(name) or (whole and {"date", "timestamp", "datetime"} & set(name.split()))
    return bool(named) and all(len(cell) >= 4 for cell in column.sample)


def _split_time(fields: dict[str, Column], columns: list[Column]) -> list[Column]:
    if "day" in fields and "month" in fields:
        clocks = [column for column in columns if _is_clock(column)][:1]
        within = clocks or [fields[name] for name in ("hour", "minute") if name in fields]
        return [fields["year"], fields["month"], fields["day"], *within]
    return [fields["year"], *[fields[name] for name in ("week", "month", "quarter") if name in fields][:1]]


def _time_of_day(fields: dict[str, Column], columns: list[Column], table: Table) -> list[Column]:
    if clocks := [column for column in columns if _is_clock(column)]:
        return [_only(clocks, table)]
    return [fields[name] for name in ("hour", "minute") if name in fields and "hour" in fields]


def _only(candidates: list[Column], table: Table) -> Column:
    """Of several time columns: the start of an interval rather than its end, then UTC, then a plain name."""
    best = candidates
    for prefer in (
        lambda column: not _END & set(words(column.name).split()),
        lambda column: "utc" in column.name.lower(),
        lambda column: TIME_NAME.fullmatch(words(column.name)),
        lambda column: words(column.name) not in ("year", "quarter", "month", "week"),
    ):
        best = list(filter(prefer, best)) or best
    if len(best) > 1:
        names = sorted(column.name for column in best)
        raise UserError(
            f"{table.name} has several time columns ({listed(names)}); choose with {setting('time', names[0])}"
        )
    return best[0]


def _parse(table: Table, column: Column, settings: DataSettings) -> Times:
    if not settings.time_format and (iso := parse_iso(column.cells)) is not None:
        return iso
    codes, cells = column.distinct
    present = filled(cells)
    times = naive(np.full(len(cells), np.datetime64("NaT"), dtype=SECONDS))
    if present.any():
        times.wall[present], times.offset[present] = parse_times(cells.filter(present), settings, table.notes)
    unread = np.isnat(times.wall) & present
    unread[unread] = [not (TOTAL.fullmatch(c) or MARKER.fullmatch(c)) for c in cells.filter(unread).to_pylist()]
    fix = "correct it, or see data.time, data.dayfirst and data.time_format"
    _require(table, column, unread[codes], f"is not a date; {fix}")
    return times.take(codes)


def _compose(table: Table, fields: dict[str, Column]) -> np.ndarray:
    numbers = {name: _field(table, fields[name]) for name in FIELDS[:5] if name in fields}
    stated = np.isfinite(list(numbers.values())).all(axis=0)
    if "week" in numbers and "day" not in numbers:
        fourth = pd.to_datetime(pd.DataFrame({"year": numbers["year"], "month": 1, "day": 4}), errors="coerce")
        weeks = np.where((numbers["week"] >= 1) & (numbers["week"] <= 53), numbers["week"], np.nan)
        days = fourth + pd.to_timedelta(7 * (weeks - 1) - fourth.dt.day_of_week, unit="D")  # ISO week 1 holds 4 January
    else:
        month = numbers.get("month", 3 * numbers.get("quarter", 1) - 2)
        parts = pd.DataFrame({"year": numbers["year"], "month": month, "day": numbers.get("day", 1)})
        days = pd.to_datetime(parts, errors="coerce")
    finest = fields[list(numbers)[-1]]
    _require(table, finest, stated & days.isna().to_numpy(), "makes no date with the rest of its row; correct it")
    return days.to_numpy()


def _field(table: Table, column: Column) -> np.ndarray:
    """A number, or one written as Jan, Q1 or W01."""
    if column.kind == "number":
        return table.numbers(column)
    codes, cells = column.distinct
    texts = [re.sub(r"^[mqw](?=\d)|\.$", "", cell) for cell in pc.utf8_lower(cells).to_pylist()]
    numbers = np.array([MONTHS.get(text, int(text) if text.isdecimal() else np.nan) for text in texts])[codes]
    unread = np.isnan(numbers) & filled(column.cells)
    _require(table, column, unread, "is not part of a date; correct it or set data.time")
    return numbers


def _require(table: Table, column: Column, wrong: np.ndarray, complaint: str) -> None:
    if wrong.any():
        raise UserError(f"{table.locate(column, int(wrong.argmax()))} {complaint}")
