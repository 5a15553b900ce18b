"""Covariates that are words, such as a plant's status, as a column of 0 and 1 for each label."""

import numpy as np
import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import listed
from fedcarbon.datasets.tables.cells import MARKER
from fedcarbon.datasets.tables.table import Column, Table, spelling

MOST_LABELS = 30
_SIGN = " = "  # between the column's name and the label
_ANSWERS = ("no", "none")  # which mean no value among numbers, but are labels among words
_NO_LABEL = "none"


def covariate_columns(table: Table, column: Column) -> dict[str, np.ndarray]:
    """A covariate by name: its numbers, or for words one array for each label, named like "status = outage".

    A blank is unknown (NaN). But where most cells are blank, as in a column that marks events, it is a label too.
    """
    if column.kind not in ("text", "marker") or {cell.lower() for cell in column.sample} <= {"true", "false"}:
        return {column.name: table.numbers(column)}
    codes, cells = column.distinct
    labels = [spelling(cell) for cell in cells.to_pylist()]
    labels = [text if text in _ANSWERS or not MARKER.fullmatch(text) else "" for text in labels]
    if not any(labels):
        return {column.name: table.numbers(column)}
    rows = np.array(labels, dtype=object)[codes]
    if 2 * np.count_nonzero(rows == "") > len(rows):
        rows[rows == ""] = _NO_LABEL
    names = sorted(set(rows) - {""})
    if len(names) > MOST_LABELS:
        raise UserError(
            f"{table.name}, column {column.name!r} has {len(names):,} labels, and a covariate may have {MOST_LABELS}; "
            "group them, or take it out of data.past and data.future"
        )
    table.notes.append(f"Took {column.name!r} as labels, with a column of 0 and 1 for each: {listed(names)}")
    return {f"{column.name}{_SIGN}{name}": np.where(rows == "", np.nan, rows == name) for name in names}


def source_of(name: str) -> str:
    """The name of the table's column that a covariate comes from."""
    return name.partition(_SIGN)[0]


def completed(covariates: pd.DataFrame) -> pd.DataFrame:
    """Covariates joined from several tables, with 0 for a label that a table lacks wherever it has another."""
    names = [name for name in covariates if _SIGN in name]
    filled = {}
    for name in names:
        siblings = [other for other in names if source_of(other) == source_of(name)]
        filled[name] = covariates[name].mask(covariates[name].isna() & covariates[siblings].eq(1).any(axis=1), 0.0)
    return covariates.assign(**filled)
