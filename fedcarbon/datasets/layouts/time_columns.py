"""Where a table keeps its times: in one column, split over several, or in the header."""

import re
from collections import defaultdict
from fnmatch import fnmatchcase

import numpy as np
import pyarrow as pa

from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import listed, setting
from fedcarbon.datasets.layouts.fields import FISCAL, field_number, field_of
from fedcarbon.datasets.layouts.periods import periods_per_day
from fedcarbon.datasets.layouts.summaries import summaries
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.datasets.tables.cells import MONTH, TIME_NAME, YEAR, kind, words
from fedcarbon.datasets.tables.table import Column, Table

_YEAR_WITHIN = re.compile(r"(?<!\d)(?:1[7-9]|2[01])\d\d(?!\d)")
_END = {"end", "ending", "to", "until", "bis", "fin"}
_START = {"start", "starting", "begin", "beginning", "from", "von"}
_BOOKKEEPING = re.compile(r"creat|modif|updat|publi|revis|releas|retriev|export|download|insert|submit|vintage")
_AFTER_MIDNIGHT = re.compile(
    r"[ T:](?!00?:00(:00(\.0+)?)?($|[-+Z ](?!\d\d?:\d\d:)))\d\d?(:\d\d| ?[ap]\.?m)", re.IGNORECASE
)


def find_time_columns(table: Table, settings: DataSettings) -> list[Column]:
    """The columns that together give each row's time; none if there are none."""
    if settings.time is not None:
        names = [settings.time] if settings.time in table.columns else settings.time.split(",")
        return [table.find(name, "data.time") for name in names]
    columns = [column for column in table.columns.values() if column.name not in (settings.value, settings.site)]
    # When a row was written is not the time that it is about, unless the table has no other.
    about = [column for column in columns if not _BOOKKEEPING.search(column.name.lower())]
    return _time_columns(about, table) or _time_columns(columns, table)


def find_period_columns(table: Table, settings: DataSettings) -> dict[str, str]:
    """The columns headed by a period, each with that period as text; none if fewer than two are."""
    names = [name for name in table.columns if settings.value is None or fnmatchcase(name, settings.value)]
    periods = {name: name for name in names if YEAR.fullmatch(name) or kind(name) == "date" or MONTH.fullmatch(name)}
    years = {name: _YEAR_WITHIN.findall(name)[0] for name in names if len(set(_YEAR_WITHIN.findall(name))) == 1}
    if len(periods) < 2:
        return _years_in_one_pattern(years, table)
    totals = [name for name, is_total in zip(periods, summaries(pa.array(periods)), strict=True) if is_total]
    if totals:
        table.notes.append(f"Skipped the columns for periods that sum up others: {listed(totals, 3)}")
        return {name: name for name in periods if name not in totals}
    # The latest year often carries a remark, as in "2023 (provisional)". A heading such as "Change since 1990" or
    # "Target 2030" does not continue the run.
    if all(map(YEAR.fullmatch, periods)):
        run = {int(float(name)) for name in periods}
        for name in sorted(years.keys() - periods.keys(), key=lambda name: (years[name], name)):
            year = int(years[name])
            if year not in run and year - 1 in run:
                run.add(year)
                periods[name] = years[name]
                table.notes.append(f"Took the column {name!r} as the year {year}")
    return periods


def field_within(periods: list[str], columns: list[Column]) -> list[Column]:
    """Where the header has years or days: the column that divides them into months or hours, if one does."""
    are_years = all(re.fullmatch(r"(?i)(fy ?'?)?[\d.]+( ?[-/\u2013] ?\d+)?", period) for period in periods)
    wanted = ("month", "quarter", "week") if are_years else ("clock", "hour", "period")
    fields = _fields(columns)
    return [fields[name][0] for name in wanted if fields[name] and _varies(fields[name][0])][:1]


def _time_columns(columns: list[Column], table: Table) -> list[Column]:
    fields = _fields(columns)
    dated = [column for column in columns if column.kind == "date" and column not in fields["year"]]
    numeric = [column for column in columns if _is_time_as_number(column) and column not in fields["year"]]
    stamps = [column for column in numeric if not column.is_counter]
    if fields["year"] and not any(map(_varies, dated)) and (fields["day"] or not any(map(_varies, stamps))):
        return _split_time(fields, table)
    candidates = list(filter(_varies, dated)) or list(filter(_varies, numeric)) or dated or numeric
    if not candidates:
        return []
    date = _only(candidates, table)
    if any(map(_AFTER_MIDNIGHT.search, date.sample)):
        return [date]
    return [date, *_time_of_day([date], fields, table)]


def _fields(columns: list[Column]) -> dict[str | None, list[Column]]:
    """The columns that hold each field of a time. A calendar year comes before a fiscal one."""
    fields = defaultdict(list)
    for column in sorted(columns, key=lambda one: one.kind == "date" or bool(FISCAL.search(words(one.name)))):
        fields[field_of(column)].append(column)
    return fields


def _years_in_one_pattern(years: dict[str, str], table: Table) -> dict[str, str]:
    """Headings such as Y1990, Y1991 or co2_1990, co2_1991. Runs of flags or notes beside them do not count."""
    patterns: dict[str, dict[str, str]] = defaultdict(dict)
    for name, year in years.items():
        patterns[name.replace(year, "*")][name] = year
    runs = [
        pattern
        for pattern, names in sorted(patterns.items())
        if len(names) > 1 and any(table.columns[name].kind == "number" for name in names)
    ]
    if len(runs) > 1:
        narrow = runs[0].replace("[", "[[]").replace("*", "????")  # since Y* also matches Y1990F
        raise UserError(
            f"{table.name} has several runs of years ({listed(runs)}); choose with {setting('value', narrow)}"
        )
    return patterns[runs[0]] if runs else {}


def _varies(column: Column) -> bool:
    return len(set(column.sample)) > 1


def _is_time_as_number(column: Column) -> bool:
    if column.kind != "number":
        return False
    name = words(column.name)
    if column.is_counter or name.endswith("year"):
        return all(map(YEAR.fullmatch, column.sample))
    cells = [cell for cell in column.sample if kind(cell) == "number"]
    named = TIME_NAME.fullmatch(name) or (all(map(str.isdecimal, cells)) and re.search(r"\bdate|date$|timestamp", name))
    return bool(named) and all(len(cell) >= 4 for cell in cells)


def _split_time(fields: dict[str | None, list[Column]], table: Table) -> list[Column]:
    year = fields["year"][0]
    if fields["day"] and fields["month"]:
        date = [year, fields["month"][0], fields["day"][0]]
        return [*date, *_time_of_day(date, fields, table)]
    return [year, *[fields[name][0] for name in ("week", "month", "quarter") if fields[name]][:1]]


def _time_of_day(date: list[Column], fields: dict[str | None, list[Column]], table: Table) -> list[Column]:
    """The columns that divide the days: a clock, an hour, or the number of a period."""
    if fields["clock"]:
        return [_only(fields["clock"], table)]
    for column in fields["period"]:
        numbers = [field_number(cell) for cell in column.distinct[1].to_pylist()]
        if periods_per_day(np.nanmax(numbers) + (0 in numbers)) and _divides(column, date, table):
            return [column]
    if not fields["hour"]:
        return []
    # A period that does not run through the day runs through the hour.
    within = [column for column in fields["period"] if _divides(column, [*date, fields["hour"][0]], table)]
    return [fields["hour"][0], *(fields["minute"] or within)[:1]]


def _divides(column: Column, time: list[Column], table: Table) -> bool:
    return table.combinations([*time, column]) > 1.5 * table.combinations(time)


def _only(candidates: list[Column], table: Table) -> Column:
    """Of several time columns: the start of an interval rather than its end, then UTC, then a plain name."""
    best = candidates
    for prefer in (
        lambda column: not _END & set(words(column.name).split()),
        lambda column: "utc" in column.name.lower(),
        lambda column: TIME_NAME.fullmatch(words(column.name)),
        lambda column: words(column.name) not in ("year", "quarter", "month", "week"),
        lambda column: _START & set(words(column.name).split()),
    ):
        best = list(filter(prefer, best)) or best
    if len(best) > 1:
        names = sorted(column.name for column in best)
        finest = max(best, key=lambda column: len(column.distinct[1]))
        raise UserError(
            f"{table.name} has several time columns ({listed(names)}); choose with {setting('time', finest.name)}"
        )
    return best[0]
