"""Writes tables as an Excel workbook, in which dates are dates, shares are percentages, and text stays text."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import xlsxwriter

MOST_ROWS = 100_000  # on a sheet; more would take longer to write than anyone would spend reading them
PERCENTAGES = ("change", "chance", "baseline_chance")
_CREATED = datetime(2000, 1, 1)  # fixed, so that the same results give the same bytes
_FIRST_YEAR = 1900  # Excel has no dates before it


def write(path: Path, summary: Sequence[tuple[str, str]], tables: Mapping[str, pd.DataFrame]) -> None:
    """Writes a sheet of words, and then a sheet for each table that has rows.

    Args:
        summary: Pairs of a heading and its text.
        tables: By the name of the sheet. Their times must have no zone.
    """
    # Built in memory, so that no copy of the data lies in a temporary folder.
    content = BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"created": _CREATED})
        too_long = [
            (name, f"Left out, as it has over {MOST_ROWS:,} rows. The CSV file has them all.")
            for name, table in tables.items()
            if len(table) > MOST_ROWS
        ]
        _words(book, [*summary, *too_long])
        for name, table in tables.items():
            if 0 < len(table) <= MOST_ROWS:
                _table(book, name, table.dropna(axis=1, how="all"))
    path.write_bytes(content.getvalue())


def _words(book: xlsxwriter.Workbook, summary: Sequence[tuple[str, str]]) -> None:
    sheet = book.add_worksheet("Summary")
    sheet.set_column(0, 0, 34, book.add_format({"bold": True, "valign": "top"}))
    sheet.set_column(1, 1, 110, book.add_format({"text_wrap": True, "valign": "top"}))
    for row, pair in enumerate(summary):
        for column, text in enumerate(pair):
            sheet.write_string(row, column, text)


def _table(book: xlsxwriter.Workbook, name: str, table: pd.DataFrame) -> None:
    sheet, bold = book.add_worksheet(name), book.add_format({"bold": True, "bottom": 1})
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(table), table.shape[1] - 1)
    for column, (heading, cells) in enumerate(table.reset_index(drop=True).items()):
        cells = cells.replace([np.inf, -np.inf], np.nan).dropna()
        if cells.dtype.kind == "M" and cells.min().year >= _FIRST_YEAR:
            put, form = sheet.write_datetime, "yyyy-mm-dd" if cells.dt.normalize().equals(cells) else "yyyy-mm-dd hh:mm"
            width = len(form)
        elif cells.dtype.kind in "iuf":
            put, form, width = sheet.write_number, _number_format(str(heading), cells), 12
        else:
            cells = cells.astype(str)
            put, form, width = sheet.write_string, "@", min(cells.str.len().max(), 50)
        sheet.set_column(column, column, max(width, len(str(heading)) + 2) + 2)
        sheet.write_string(0, column, str(heading), bold)
        style = book.add_format({"num_format": form})
        for row, cell in zip(cells.index, cells, strict=True):
            put(row + 1, column, cell, style)


def _number_format(heading: str, cells: pd.Series) -> str:
    if heading in PERCENTAGES:
        return "0.0%"
    if cells.dtype.kind != "f":
        return "0"
    typical = cells[cells != 0].abs().median()
    return "#,##0" if typical >= 1000 else "#,##0.00" if typical >= 10 else "#,##0.000" if typical >= 0.1 else "General"
