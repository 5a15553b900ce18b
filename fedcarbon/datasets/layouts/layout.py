"""Which column of a table is what. Settings come first, then plain evidence; a real choice is left to the user."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, cast

from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import listed, setting
from fedcarbon.datasets.countries import country_code
from fedcarbon.datasets.layouts.fields import field_number, field_of
from fedcarbon.datasets.layouts.label_columns import find_part, find_site, is_label, is_sector
from fedcarbon.datasets.layouts.periods import periods_per_day
from fedcarbon.datasets.layouts.time_columns import field_within, find_period_columns, find_time_columns
from fedcarbon.datasets.layouts.units import unit_column, without_unit
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.datasets.tables.cells import CLOCK, TIME_NAME, words
from fedcarbon.datasets.tables.table import Column, Table, UnusableTable

Across = Literal["times", "months", "quarters", "days", "clocks", "periods", "sites", "parts"]
_VALUE = ("value", "y", "obs value")
_OF_THE_YEAR: dict[Across, re.Pattern[str]] = {
    "months": re.compile(r"[^\W\d]{3,10}|m\d\d?"),
    "quarters": re.compile(r"(q|quarter ?)[1-4]"),
}


@dataclass(frozen=True)
class Layout:
    """What each column of a table stands for."""

    time: list[Column]  # where the times are in the header: none, or the one that divides them
    values: list[Column]
    across: Across | None  # what tells several value columns apart
    periods: list[str]  # where they are times: each value column's
    site: Column | None
    part: list[Column]
    unit: Column | None
    country: Column | None
    past: list[Column]
    future: list[Column]


def find_layout(table: Table, settings: DataSettings) -> Layout:
    """Works out the table's layout, and describes it in the table's notes."""
    time = find_time_columns(table, settings)
    dated = any(TIME_NAME.fullmatch(words(c.name)) and len(set(c.sample)) > 1 for c in time)
    periods = {} if dated or settings.time else find_period_columns(table, settings)
    if periods:
        others = [column for name, column in table.columns.items() if name not in periods and name != settings.site]
        time = field_within(list(periods.values()), others)
    elif not time:
        if settings.value:
            _named(table, settings.value, "data.value")  # a mistyped pattern hides the columns of years
        raise UnusableTable(f"{table.name} has no dates in {listed(table.columns)}; name the column with data.time")

    site = table.find(settings.site, "data.site") if settings.site and settings.site != "file" else None
    part = _named(table, settings.part, "data.part") if settings.part else []
    named = _named(table, settings.value, "data.value") if settings.value and not periods else []
    taken = {column.name for column in [*time, *part, *named, site] if column} | periods.keys()
    free = [column for name, column in sorted(table.columns.items()) if name not in taken]

    future = _covariates(free, settings.future)
    past = [column for column in _covariates(free, settings.past) if column not in future]
    free = [column for column in free if column not in past + future]
    labels = [column for column in free if is_label(column, len(table), bool(periods))]
    labels = [
        column for column in labels if not re.search(r"\b(units|uom)\b|^unit( measure| of .*)?$", words(column.name))
    ]

    if settings.site is None and settings.columns != "sites":
        site = find_site(labels, time, table)
    labels = [column for column in labels if column is not site]
    across: Across | None
    if periods:
        values, across = [table.columns[name] for name in periods], "times"
    else:
        values = named or _value_candidates([c for c in free if c is not site and c not in labels], table)
        values, across = _across(values, bool(named), site, time, table, settings)
    unit = unit_column([*free, *part], values)
    if not part and across != "parts":
        part = find_part(labels, site, time, table)
    country = next((column for column in labels if words(column.name) == "country"), None)
    layout = Layout(time, values, across, list(periods.values()), site, part, unit, country, past, future)
    table.notes.extend(_describe(layout, table))
    return layout


def _named(table: Table, names: str, key: str) -> list[Column]:
    """One name, a glob, or several of either between commas."""
    name = next((name for name in table.columns if name.casefold() == names.casefold()), None)
    if name:
        return [table.find(names if names in table.columns else name, key)]
    found: list[Column] = []
    for pattern in map(str.strip, names.split(",")):
        matches = [column for column in table.columns.values() if column.matches(pattern)]
        found += matches or [table.find(pattern, key)]
    return list(dict.fromkeys(found))


def _covariates(free: list[Column], patterns: tuple[str, ...]) -> list[Column]:
    free = [column for column in free if words(column.name) not in _VALUE or column.name in patterns]
    return [column for column in free if any(column.matches(pattern) for pattern in patterns)]


def _value_candidates(free: list[Column], table: Table) -> list[Column]:
    plain = [column for column in free if words(column.name) in _VALUE]
    if plain:
        return plain
    numeric = [column for column in free if column.kind == "number" and not column.is_counter]
    numeric = [c for c in numeric if field_of(c) in (None, "period") and not TIME_NAME.fullmatch(words(c.name))]
    numeric = [column for column in numeric if words(column.name) not in ("decimal date", "decimal year")]
    if not numeric:
        raise UnusableTable(f"{table.name} has no values in {listed(table.columns)}; name the column with data.value")
    return numeric


def _across(
    values: list[Column], chosen: bool, site: Column | None, time: list[Column], table: Table, settings: DataSettings
) -> tuple[list[Column], Across | None]:
    if settings.columns == "sites" and site:
        raise UserError("data.columns=sites takes the sites from the header; leave out data.site")
    if settings.columns or len(values) == 1:
        return values, settings.columns
    divisions = _divisions(values, time, table)
    if divisions:
        return divisions
    headings = [without_unit(column.name) for column in values]
    # CO, NO and PM are countries' codes too, so codes count only where every heading is one.
    countries = [heading for heading in headings if country_code(heading)]
    if not site and (len(countries) == len(values) or 2 * sum(len(name) > 3 for name in countries) >= len(values)):
        return values, "sites"
    if all(map(is_sector, headings)):
        return values, "parts"
    names = sorted(column.name for column in values)
    likeliest = max(values, key=lambda column: len(set(column.sample)))  # rather than a code or a count of days
    one = "" if chosen else f"choose one, as in {setting('value', likeliest.name)}, or "
    raise UserError(
        f"{table.name} has several value columns ({listed(names, 12)}); "
        f"{one}sum them with data.columns=parts"
        f"{'' if site else ', or take each as a site with data.columns=sites'}"
    )


def _divisions(values: list[Column], time: list[Column], table: Table) -> tuple[list[Column], Across] | None:
    """Columns that divide each row's year, month or day, in the table's order."""
    blank = [column for column in table.columns.values() if column.kind in ("empty", "marker")]
    columns = [column for column in table.columns.values() if column in values or column in blank]
    fields = [field_of(column) for column in time]
    numbered = [column for column in columns if column.name.isdecimal()]
    # Meters are numbered too, so numbers must be exactly those of a year's months or a month's days.
    for key, count, division in ((["year"], 12, "months"), (["year", "month"], 31, "days")):
        if fields == key and sorted(int(column.name) for column in numbered) == list(range(1, count + 1)):
            return numbered, cast(Across, division)
    if fields == ["year"]:
        for across, pattern in _OF_THE_YEAR.items():
            found = [c for c in columns if pattern.fullmatch(words(c.name)) and field_number(words(c.name)) <= 12]
            if len(found) > 3:
                return found, across
    elif fields in ([None], ["year", "month", "day"]):
        clocks = [column for column in columns if CLOCK.fullmatch(column.name)]
        if len(clocks) > 3:
            return clocks, "clocks"
        numbered = [column for column in columns if field_number(column.name) >= 0]
        numbers = sorted(field_number(column.name) for column in numbered)
        if periods_per_day(len(numbers)) and numbers[0] <= 1 and numbers[-1] - numbers[0] + 1 == len(numbers):
            return numbered, "periods"
    return None


def _describe(layout: Layout, table: Table) -> list[str]:
    roles: dict[str, Sequence[Column | None]] = {
        "site": [layout.site],
        "time": layout.time,
        "part": layout.part,
        f"values, a column for each {layout.across[:-1]}" if layout.across else "value": layout.values,
        "unit": [layout.unit],
        "past": layout.past,
        "future": layout.future,
    }
    names = {role: [repr(column.name) for column in columns if column] for role, columns in roles.items()}
    notes = ["Columns taken: " + "; ".join(f"{role} = {listed(found)}" for role, found in names.items() if found)]
    used = {name for found in names.values() for name in found}
    unused = [repr(name) for name in table.columns if repr(name) not in used]
    if unused:
        notes.append(f"Columns not used: {listed(unused, 12)}")
    return notes
