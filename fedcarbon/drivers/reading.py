"""From the user's files or frame to examples."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import counted, listed
from fedcarbon.datasets.layouts.row_times import row_times
from fedcarbon.datasets.layouts.time_columns import find_time_columns
from fedcarbon.datasets.load import table_notes
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.datasets.tables.cells import TOTAL
from fedcarbon.datasets.tables.table import Table
from fedcarbon.drivers.columns import holding, numbers, sites, stacked, tables, typed_unit
from fedcarbon.drivers.examples import Examples
from fedcarbon.drivers.features import about_labels, chosen
from fedcarbon.drivers.settings import TableSettings
from fedcarbon.drivers.splits import FEWEST_TIMES
from fedcarbon.state import Array
from fedcarbon.storage.paths import last_name


def read(settings: TableSettings, frame: pd.DataFrame | None = None, keep_blank: bool = False) -> Examples:
    """Reads the frame, or stacks the tables in the settings. Rows with no target are left out, unless `keep_blank`."""
    data = settings.data
    notes: list[str] = []
    found = tables(data, frame, notes)
    if settings.target is None:
        raise UserError(f"say which column to model, with target=COLUMN; the table has {_numeric(found)}")
    found = holding(found, [settings.target], "target", data, notes)
    target = found[0].find(settings.target, "target").name
    columns = [table.find(target, "target") for table in found]
    if all(column.kind == "text" and not typed_unit(column) for column in columns):
        raise UserError(f"target: {target!r} holds text in most rows; choose a column of numbers: {_numeric(found)}")
    found = [_without_total(table, target) for table in found]
    values = np.concatenate([numbers(table, table.find(target, "target")) for table in found])
    site_name, site = sites(found, data.site)
    time_name, time = _times(found, data, target, notes)
    names, labels = chosen(found, settings, site_name, time_name, notes)

    usable = np.ones(len(values), bool)
    for name, column in ((None if keep_blank else target, values), (site_name, site), (time_name, time)):
        if not name or column is None:
            continue
        blank = pd.isna(column) & usable
        if blank.any():
            notes.append(f"Left out {counted(int(blank.sum()), 'row')} where {name!r} is blank: {_rows(found, blank)}")
            usable &= ~blank
    features = stacked(found, names, labels, settings.features_key)
    notes += about_labels(features, settings.categories)
    source = found[0].name if len(found) == 1 else last_name(str(data.path))
    examples = Examples(features, values, target, site, time, source, (), site_name, time_name)
    examples = examples.take(np.flatnonzero(usable))
    return replace(examples, notes=(*notes, *table_notes(found)))


def _numeric(found: list[Table]) -> str:
    return listed((name for name, column in max(found, key=len).columns.items() if column.kind == "number"), 15)


def _without_total(table: Table, target: str) -> Table:
    """The table without its last row, if that is called a total and sums the others."""
    column = table.find(target, "target")
    texts = [other.cells[-1].as_py() for other in table.columns.values()]
    if len(table) < 3 or not any(map(TOTAL.fullmatch, texts)):
        return table
    *values, last = numbers(table, column)
    if not np.isnan(last) and not np.isclose(np.nansum(values), last, rtol=0.01):
        return table
    table.notes.append(f"Left out row {table.rows[-1]}, which sums the others")
    return table.filter(np.arange(len(table)) < len(table) - 1)


def _times(found: list[Table], data: DataSettings, target: str, notes: list[str]) -> tuple[str | None, Array | None]:
    if data.time == "none" and data.time not in found[0].columns:
        return None, None
    try:
        each = [find_time_columns(table, replace(data, value=target)) for table in found]
    except UserError as error:
        raise error if data.time else UserError(f"{error}, or set data.time=none") from None
    if not all(each):
        return None, None
    name, pieces = each[0][0].name, [row_times(table, parts, data) for table, parts in zip(found, each, strict=True)]
    time = np.concatenate([wall - np.nan_to_num(offset).astype("timedelta64[s]") for wall, offset, _ in pieces])
    count = len(np.unique(time))
    if data.time is None and 2 * np.isnat(time).sum() > len(time):
        notes.append(f"Did not take {name!r} as the time, since it is mostly blank")
    elif data.time is None and count < FEWEST_TIMES:
        if count > 1:
            notes.append(f"Did not take {name!r} as the time, since it has only {count} values")
    else:
        return name, time
    return None, None


def _rows(found: Sequence[Table], marked: Array) -> str:
    """Where the marked rows are, in the first table that has any."""
    pieces = np.split(marked, np.cumsum([len(table) for table in found])[:-1])
    table, piece = next((table, piece) for table, piece in zip(found, pieces, strict=True) if piece.any())
    return f"{table.name}, row {listed(table.rows[piece])}"
