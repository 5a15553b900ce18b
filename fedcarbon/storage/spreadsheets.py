"""Keeps users' text from running as a formula when a CSV file is opened."""

from pathlib import Path

import pandas as pd

GUARD = "'"
_FORMULA = (*"=+-@\t\r\n'", *"\uff1d\uff0b\uff0d\uff20")  # Japanese spreadsheets also take the full-width signs


def as_text(label: str) -> str:
    return GUARD + label if label.startswith(_FORMULA) else label


def from_text(cell: str) -> str:
    return cell.removeprefix(GUARD)


def write(table: pd.DataFrame, path: Path) -> None:
    """Writes a table as CSV without its index, so that no heading or cell of text is read as a formula."""
    safe = table.set_axis([_safe(str(heading)) for heading in table.columns], axis=1)
    for at, kind in enumerate(table.dtypes):
        if kind.kind in "OU":
            safe.isetitem(at, table.iloc[:, at].map(_safe))
    safe.to_csv(path, index=False, lineterminator="\n")


def _safe(cell: object) -> object:
    # Python's writer leaves a carriage return unquoted, and a spreadsheet would start a row there.
    return as_text(cell.replace("\r", "\n")) if isinstance(cell, str) else cell
