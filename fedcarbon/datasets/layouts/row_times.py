"""Each row's time, from the one or several columns that hold it."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import setting
from fedcarbon.datasets.layouts.clocks import HOUR, named_zone, parse_clocks
from fedcarbon.datasets.layouts.dates import SECONDS, Times, naive, parse_iso, parse_times
from fedcarbon.datasets.layouts.fields import FISCAL, WEEKLY, field_numbers, field_of
from fedcarbon.datasets.layouts.fiscal import Years, first_days, parse_years
from fedcarbon.datasets.layouts.periods import period_times
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.datasets.tables.cells import MARKER, TOTAL, filled, matching, words
from fedcarbon.datasets.tables.table import Column, Table

_OF_THE_DAY = ("clock", "hour", "minute", "period")
_OF_THE_YEAR = ("quarter", "month", "week", "day")
_NO_DATE = "makes no date with the rest of its row; correct it"


def row_times(
    table: Table, columns: list[Column], settings: DataSettings, has_value: np.ndarray | None = None
) -> Times:
    """Each row's time. It is NaT where the cell is empty or says "Total"; any other failure is an error.

    `has_value` marks the rows that are not blank, which by default are all. Some tables keep a blank row for the
    25th hour of every day, or the 31st of every month.
    """
    fields = _by_field(columns)
    has_value = np.ones(len(table), bool) if has_value is None else has_value
    date = fields.get("date")
    times = _parse(table, date, settings) if date else naive(_days(table, fields, has_value, settings))
    zone = times.zone or named_zone(column.name for column in columns)

    if "clock" in fields:
        clocks = parse_clocks(fields["clock"].cells)
        table.require(fields["clock"], ~np.isnat(clocks.since_midnight), "is not a time of day; correct it")
        wall = times.wall + _past_midnight(times.wall, clocks.since_midnight, table.notes)
        times, zone = Times(wall, clocks.offset), clocks.zone or zone
    elif "hour" in fields or "period" in fields:
        times = _numbered(table, fields, times.wall, has_value, settings.timezone or zone)
    if settings.timezone and any("utc" in column.name.lower() for column in columns):
        return Times(times.wall, np.nan_to_num(times.offset))
    return Times(times.wall, times.offset, zone)


def _by_field(columns: list[Column]) -> dict[str, Column]:
    """The columns by what they hold: a "date" or a "year", and the fields that divide it."""
    if len(columns) == 1:
        return {"date": columns[0]}
    fields: dict[str, Column] = {}
    for column in columns:
        field = field_of(column)
        if field is None and not fields.keys() & {"date", "year"}:
            is_divided = any(field_of(other) in _OF_THE_YEAR for other in columns)
            field = "year" if is_divided and parse_years(column.sample) else "date"
        elif field is None and "date" in fields and column.kind == "number":
            field = "period"
        fields[field or ""] = column
    if not fields.keys() & {"date", "year"}:
        first = next((field for field in fields if field not in _OF_THE_DAY), next(iter(fields)))
        fields["date"] = fields.pop(first)
    allowed = ("date", *_OF_THE_DAY) if "date" in fields else ("year", *_OF_THE_YEAR, *_OF_THE_DAY)
    odd = [column.name for column in columns if column not in [fields.get(field) for field in allowed]]
    if odd:
        raise UserError(
            f"data.time: {odd[0]!r} is not a time of day, nor a month or the like; "
            "give a date and then its hour, clock or period, or a year and then its month"
        )
    return fields


def _past_midnight(days: np.ndarray, clocks: np.ndarray, notes: list[str]) -> np.ndarray:
    """Adds a day to the clocks that close each date, where its rows run from 00:30 to 00:00, or 06:00 to 05:00."""
    starts = np.flatnonzero(np.r_[True, days[1:] != days[:-1]])
    first, last = clocks[starts], clocks[np.r_[starts[1:], len(days)] - 1]
    steps = np.diff(clocks).astype(np.int64)
    if np.mean(last < first) < 0.6 or np.count_nonzero(steps > 0) < 3 * np.count_nonzero(steps < 0):
        return clocks
    opening = np.sort(first)[len(first) // 2]
    notes.append(
        f"Took the times before {str(np.datetime64(0, 'm') + opening)[11:16]}, which close each date, as the next day's"
    )
    return np.where(clocks < opening, clocks + np.timedelta64(1, "D"), clocks)


def _numbered(
    table: Table, fields: dict[str, Column], days: np.ndarray, has_value: np.ndarray, zone: str | None
) -> Times:
    """Adds to the days an hour with its minute, or the number of a period of the day or of the hour."""
    numbers = field_numbers(table, fields.get("hour") or fields["period"])
    is_hour, seconds = "hour" in fields, np.zeros(len(table))
    if is_hour and np.nanmax(numbers) >= 100:  # written as 0130
        numbers, seconds = numbers // 100, numbers % 100 * 60
    if is_hour and "minute" in fields:
        seconds = field_numbers(table, fields["minute"]) * 60
    elif is_hour and "period" in fields:
        within = field_numbers(table, fields["period"])
        seconds = ((within - 1) / np.nanmax(within) - (np.nanmin(numbers) > 0)) * HOUR
    times = period_times(days, numbers, has_value, is_hour, zone, table.notes)
    return Times(times.wall + seconds.round().astype("timedelta64[s]"), times.offset)


def _parse(table: Table, column: Column, settings: DataSettings) -> Times:
    iso = None if settings.time_format else parse_iso(column.cells)
    if iso is not None:
        return iso
    codes, cells = column.distinct
    is_time = filled(cells)
    is_time[is_time] = ~_is_no_time(cells.filter(is_time))
    wall, offset, zone = naive(np.full(len(cells), np.datetime64("NaT"), dtype=SECONDS))
    if is_time.any():
        written = cells.filter(is_time) if settings.time_format else _lettered(cells.filter(is_time), column.name)
        wall[is_time], offset[is_time], zone = parse_times(written, settings, table.notes)
    unread = np.isnat(wall) & is_time
    if unread.any():
        fix = "correct it, or see data.time, data.dayfirst and data.time_format"
        if unread.sum() <= 3 < len(cells) and not settings.without:
            odd = {column.name: cells.filter(unread).to_pylist()}
            fix = f"correct it, or leave such rows out with {setting('without', odd)}"
        table.require(column, ~unread[codes], f"is not a date; {fix}")
    return Times(wall, offset, zone).take(codes)


def _is_no_time(cells: pa.Array) -> np.ndarray:
    """Marks the totals and the markers of no value, which have no digit or only one."""
    marked = ~matching(cells, r"\d.*\d")
    marked[marked] = [bool(TOTAL.fullmatch(one) or MARKER.fullmatch(one)) for one in cells.filter(marked).to_pylist()]
    return marked


def _lettered(cells: pa.Array, name: str) -> pa.Array:
    """Writes 201902 as 2019-W02 where it is a week, and 20192 as 2019-Q2 where it is a quarter."""

    def share(pattern: str) -> float:
        return pc.match_substring_regex(cells, pattern).true_count / len(cells)

    if len(cells[0].as_py()) > len("2019-02"):
        return cells
    has_late_weeks = share(r"^\d{4}-?(1[4-9]|[2-5]\d)$") > 0.2 and not parse_years(cells.to_pylist())
    if has_late_weeks or WEEKLY.search(name):
        return pc.replace_substring_regex(cells, r"^(\d{4})(?:(\d\d)|[-/. ](\d\d?))$", r"\1-W\2\3")
    if re.search(r"quart|qtr|yq|trimestre", name.lower()) and share(r"[1-4]$") == 1:
        return pc.replace_substring_regex(cells, r"^(\d{4})[-/. ]?0?([1-4])$", r"\1-Q\2")
    return cells


def _days(table: Table, fields: dict[str, Column], has_value: np.ndarray, settings: DataSettings) -> np.ndarray:
    """The first day of each row's period, from a year and the fields that divide it."""
    years = _years(table, fields["year"])
    numbers = {name: field_numbers(table, fields[name]) for name in _OF_THE_YEAR if name in fields}
    years = _filled_down(years, numbers)
    if "week" in numbers and "day" not in numbers:
        return _mondays(table, fields["week"], years, numbers["week"])
    name = "month" if "month" in numbers else "quarter" if "quarter" in numbers else None
    if name:
        within = numbers[name]
        table.require(fields[name], ~((within < 1) | (within > (12 if name == "month" else 4))), _NO_DATE)
    starts = first_days(years, numbers.get(name or ""), name == "quarter", settings, table.notes)
    if "day" not in numbers:
        return starts
    days = starts + (numbers["day"] - 1).astype("timedelta64[D]")
    period = "datetime64[M]" if name else "datetime64[Y]"
    exists = days.astype(period) == starts.astype(period)
    table.require(fields["day"], exists | np.isnat(days) | ~has_value, _NO_DATE)
    return np.where(exists, days, np.datetime64("NaT"))


def _years(table: Table, column: Column) -> Years:
    codes, cells = column.distinct
    labels = np.where(_is_no_time(cells), "", cells.to_numpy(zero_copy_only=False)).tolist()
    years = parse_years(labels)
    if years is None:
        is_year = np.array([not text or parse_years([text]) is not None for text in labels])
        table.require(column, is_year[codes], "is not a year; correct it or set data.time")
        raise UserError(f"{table.name}, column {column.name!r} has both calendar and fiscal years; write them alike")
    is_fiscal = years.style == "calendar" and FISCAL.fullmatch(words(column.name))
    return Years(years.numbers[codes], "fiscal" if is_fiscal else years.style)


def _filled_down(years: Years, numbers: dict[str, np.ndarray]) -> Years:
    """Fills in the blank years of a table that gives each only beside its first month, quarter or week."""
    if len(numbers) != 1 or np.isnan(years.numbers).mean() < 0.5:
        return years
    return Years(pd.Series(years.numbers).ffill().to_numpy(), years.style)


def _mondays(table: Table, column: Column, years: Years, weeks: np.ndarray) -> np.ndarray:
    if years.style != "calendar":
        raise UserError(
            f"{table.name} has the weeks of fiscal years, whose first day is unknown; add a column of dates"
        )
    table.require(column, ~((weeks < 1) | (weeks > 53)), _NO_DATE)
    fourth = pd.to_datetime(pd.DataFrame({"year": years.numbers, "month": 1, "day": 4}), errors="coerce")
    days = 7 * (weeks - 1) - fourth.dt.day_of_week  # ISO week 1 holds 4 January
    return (fourth + pd.to_timedelta(days, unit="D")).to_numpy()
