"""Which columns of a table explain the target, and which of those are labels."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import listed
from fedcarbon.datasets.tables.cells import YEAR
from fedcarbon.datasets.tables.table import Column, Table, spelling
from fedcarbon.drivers.columns import typed_unit
from fedcarbon.drivers.settings import TableSettings

MOST_FEATURES = 2000


def chosen(
    found: list[Table], settings: TableSettings, site: str | None, time: str | None, notes: list[str]
) -> tuple[list[str], set[str]]:
    """The names of the features, and those of them that are labels. The time is a feature only if named, or a year."""
    table, key = found[0], settings.features_key
    target = table.find(str(settings.target), "target").name
    excluded = {*_matching(table, settings.exclude, "exclude"), target}
    if settings.features:
        if any(pattern.casefold() == target.casefold() for pattern in settings.features):
            raise UserError(f"{key}: {target!r} is the target; leave it out")
        names = [name for name in _matching(table, settings.features, key) if name not in excluded]
        dates = [name for name in names if table.columns[name].kind == "date" and name not in settings.categories]
        if dates:
            raise UserError(f"{key}: {dates[0]!r} holds dates; leave it out, and add a column of years for a trend")
    else:
        dated = time is not None and not all(map(YEAR.fullmatch, table.columns[time].sample))
        names = [name for name in table.columns if name not in (*excluded, site, time if dated else None)]
        faults = {name: _fault(found, table.columns[name]) for name in names}
        for fault in filter(None, dict.fromkeys(faults.values())):
            notes.append(f"Not features ({fault}): {listed(repr(name) for name in faults if faults[name] == fault)}")
        names = [name for name in names if not faults[name]]
    if not names:
        raise UserError(f"{table.name} has no column to explain {target!r} by; add its drivers, or see features=")
    if len(names) > MOST_FEATURES:
        raise UserError(f"{len(names):,} features are over the limit of {MOST_FEATURES:,}; choose with features=[...]")
    codes = {*_matching(table, settings.categories, "categories"), site}
    return names, {name for name in names if name in codes or not _is_number(found, name)}


def about_labels(features: pd.DataFrame, named: Sequence[str]) -> list[str]:
    """Notes on the columns of labels, but for the `named` ones, and on labels that are spelt almost alike."""
    levels = {name: cells.cat.categories for name, cells in features.select_dtypes("category").items()}
    sizes = [f"{name!r} ({len(own):,})" for name, own in levels.items() if name not in named]
    notes = [f"Took as labels: {listed(sizes, 12)}"] if sizes else []
    for name, own in levels.items():
        alike = own.map(spelling)
        twins = own[alike.isin(alike[alike.duplicated()][:1])]
        if len(twins):
            notes.append(
                f"{name!r} has labels that are spelt almost alike, and are kept apart: {listed(map(repr, twins))}"
            )
    return notes


def _is_number(found: Sequence[Table], name: str) -> bool:
    """Whether the column holds numbers, in the longest table that has anything in it."""
    each = [table.find(name, "features") for table in found]
    telling = [(len(one.cells), "number" if typed_unit(one) else one.kind) for one in each if one.kind != "empty"]
    return max(telling, default=(0, "number"), key=lambda one: (one[1] != "marker", one[0]))[1] == "number"


def _fault(found: Sequence[Table], column: Column) -> str | None:
    """Why a column is no feature unless it is asked for."""
    if any(column.name.casefold() not in map(str.casefold, table.columns) for table in found):
        return "not in every table"
    if column.kind == "date":
        return "dates"
    if column.kind == "text" and len(column.distinct[1]) == len(column.cells) > 9 and not typed_unit(column):
        return "another label in every row"
    if column.is_counter and len(column.distinct[1]) == len(column.cells):
        return "row numbers"
    cells = {cell for table in found for cell in table.find(column.name, "features").distinct[1][:2].to_pylist()}
    return None if len(cells) > 1 else "the same in every row" if any(cells) else "empty"


def _matching(table: Table, patterns: Sequence[str], key: str) -> list[str]:
    names: list[str] = []
    for pattern in patterns:
        globbed = [name for name in table.columns if fnmatchcase(name.casefold(), pattern.casefold())]
        names += [pattern] if pattern in table.columns else globbed or [table.find(pattern, key).name]
    return list(dict.fromkeys(names))
