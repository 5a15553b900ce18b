"""Why a site has two values where it should have one, and the setting that chooses between them."""

import numpy as np
import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import listed, moment, setting
from fedcarbon.datasets.layouts.records import Records


def conflicting_values(
    records: Records, rows: np.ndarray, site: str, time: pd.Timestamp, covariate: str | None
) -> UserError:
    """`rows` are the records that share a site, a part and a time."""
    if covariate:
        return UserError(
            f"{site} has different values of {covariate!r} for {moment(time)}; a covariate needs one for each site "
            "and time, so correct it or take it out of data.past and data.future"
        )
    part = records.part[rows[0]]
    fact = f"{site} has different values for {moment(time)}{f' in {part}' if part else ''}"
    tables = [records.tables[at] for at in np.unique(records.table[rows])]
    if len(tables) > 1:
        return UserError(
            f"{fact}, in {listed(table.name for table in tables)}; read only one of them (data.path, data.sheet), "
            "or set data.site=file if each is a site"
        )
    table = tables[0]
    fact += f" ({table.name}, rows {listed(table.rows[records.row[rows]], 4)})"
    if differing := _differing(records, rows):
        return UserError(
            f"{fact}, which differ in {listed(differing)}; choose one series with {setting('where', differing)}, "
            "or name the column in data.site or (to sum over it) data.part"
        )
    if time.tz is None and 0 < time.hour <= 3:
        return UserError(f"{fact}; if the clocks went back then, set data.timezone, else remove the wrong row")
    fix = "remove the wrong row, or name the column that tells them apart in data.site or data.part"
    return UserError(f"{fact}; {fix}")


def unlike_units(records: Records, rows: np.ndarray, site: str, units: list[str]) -> UserError:
    """`rows` are all of the site's observed records."""
    fact = f"{site} has values in unlike units ({listed(units)}), which cannot be one series"
    by_unit = rows[np.unique(records.unit.codes[rows], return_index=True)[1]]
    if len(set(records.table[by_unit])) == 1:
        # Rows of one part and time show every column in which the series differ, and not only the unit.
        alike = rows[(records.time[rows] == records.time[rows].min()) & (records.table[rows] == records.table[rows[0]])]
        alike = alike[records.part.codes[alike] == records.part.codes[alike].min(initial=len(records.part.categories))]
        if differing := _differing(records, alike) or _differing(records, by_unit):
            return UserError(f"{fact}; choose with {setting('where', differing)}")
    return UserError(f"{fact}; choose with data.value or data.path, or state in data.unit that they are the same")


def _differing(records: Records, rows: np.ndarray) -> dict[str, str]:
    """The label columns in which these records of one table differ, with the labels of one of the records."""
    if not len(rows):
        return {}
    table = records.tables[records.table[rows[0]]]
    labels = {
        name: column.cells.take(records.row[rows]).to_pylist()
        for name, column in sorted(table.columns.items())
        if column.kind in ("text", "marker")
    }
    differing = {name: cells for name, cells in labels.items() if len(set(cells)) > 1}
    return dict(zip(differing, max(zip(*differing.values(), strict=True), default=()), strict=True))
