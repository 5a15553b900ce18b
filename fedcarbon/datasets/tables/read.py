"""The clean tables in a file, folder, glob or frame."""

import io
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import listed, quoted, setting
from fedcarbon.datasets.limits import CellLimit
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.datasets.tables.cells import YEAR, as_text, filled, trimmed, words
from fedcarbon.datasets.tables.files import PARQUET, ZIP, File, read_files
from fedcarbon.datasets.tables.grids import (
    Grid,
    as_utf8,
    find_separator,
    frame_column,
    rows_grid,
    sheet_grids,
    text_grid,
)
from fedcarbon.datasets.tables.markup import is_markup, markup_tables
from fedcarbon.datasets.tables.outline import Outline, find_outlines
from fedcarbon.datasets.tables.spaced import is_spaced, spaced_rows
from fedcarbon.datasets.tables.table import UNNAMED, Column, Table, label

_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_BYTES_PER_SLOW_CELL = 3  # text that is read in Python takes as much memory as a cell for every few bytes


class NoTable(UserError):
    """The files hold no table at all."""


def read_tables(path: str, settings: DataSettings, notes: list[str]) -> list[Table]:
    """The tables in the files at `path`, a file, folder or glob. Files and sheets without one are named in `notes`."""
    cells = CellLimit(settings.max_megabytes)
    found: list[Table] = []
    for file in read_files(path, settings.max_megabytes, notes):
        found += _tables_in(file, settings, cells, notes)
    # Beside tables that have a header, figures without one are mostly a list of versions or the like.
    tables = [table for table in found if table.columns and table.has_header]
    tables = tables or [table for table in found if table.columns]
    if not tables:
        raise NoTable(f"{path} holds no table; it needs a row of column names with rows of numbers under it")
    for table in found:
        if not table.columns:
            notes.append(f"Skipped {table.name}: it holds no table of numbers")
        elif tables[0].has_header and not table.has_header:
            notes.append(f"Skipped {table.name}: it has no header, unlike the others; data.header names all columns")
    return tables


def frame_table(frame: pd.DataFrame, settings: DataSettings, name: str = "the frame", path: str = "site") -> Table:
    """A frame as a table. An index of anything but row numbers counts among its columns."""
    if not isinstance(frame, pd.DataFrame | pd.Series):
        raise UserError(f"cannot read a {type(frame).__name__}; give a pandas DataFrame, or one path, folder or glob")
    index = frame.index
    if any(index.names) or not pd.api.types.is_integer_dtype(index) or all(YEAR.fullmatch(str(key)) for key in index):
        frame = frame.reset_index(allow_duplicates=True)
    columns = []
    for key, cells in frame.items():
        heading = " ".join(map(as_text, key if isinstance(key, tuple) else [key]))
        mark = "point" if cells.dtype.kind in "fiu" else settings.decimal
        columns.append(Column(heading, frame_column(cells), mark=mark))
    return Table(name, PurePath(path), _by_name(columns, settings), np.arange(1, len(frame) + 1))


def _tables_in(file: File, settings: DataSettings, cells: CellLimit, notes: list[str]) -> list[Table]:
    """Reads a file's tables. Its content says what kind it is, since publishers name text .xls and workbooks .csv."""
    stem = file.path.with_suffix("")
    blank = Table(file.path.name, stem, {}, np.arange(0))
    if not file.content:
        return [blank]
    if file.path.suffix.lower() in PARQUET or file.content.startswith(b"PAR1\x15"):
        return [frame_table(_parquet(file, cells), settings, blank.name, str(stem))]
    if file.content.startswith((ZIP, _OLD_WORKBOOK)):
        return _sheets(sheet_grids(file, settings.sheet, cells, notes), blank, settings)
    text = as_utf8(file, settings.encoding, blank.notes)
    if is_markup(text):
        cells.count(len(text) // _BYTES_PER_SLOW_CELL, blank.name)
        rows = [row for table in markup_tables(text) for row in [*table, []]]
        return _cut(rows_grid(rows, blank.name, cells), blank, settings)
    separator = find_separator(text)
    if is_spaced(text[: 2**18], separator):
        cells.count(len(text) // _BYTES_PER_SLOW_CELL, blank.name)
        return _cut(rows_grid(spaced_rows(text, blank.name), blank.name, cells), blank, settings)
    return _cut(text_grid(text, separator, blank.name, cells), replace(blank, separator=separator), settings)


def _sheets(grids: Iterable[tuple[str, Grid]], blank: Table, settings: DataSettings) -> list[Table]:
    """A workbook's tables. Where several sheets hold any, each counts as a file in a folder named for the workbook."""
    sheets = {
        sheet: _cut(grid, replace(blank, name=f"{blank.name} (sheet {sheet!r})"), settings) for sheet, grid in grids
    }
    is_folder = sum(bool(tables[0].columns) and tables[0].has_header for tables in sheets.values()) > 1
    if not any(tables[0].columns and tables[0].has_header for tables in sheets.values()):
        is_folder = sum(bool(tables[0].columns) for tables in sheets.values()) > 1
    return [
        replace(table, path=blank.path / sheet / table.path.relative_to(blank.path)) if is_folder else table
        for sheet, tables in sheets.items()
        for table in tables
    ]


def _parquet(file: File, cells: CellLimit) -> pd.DataFrame:
    try:
        parquet = pyarrow.parquet.ParquetFile(io.BytesIO(file.content))
        cells.count(parquet.metadata.num_rows * parquet.metadata.num_columns, file.path.name)
        return parquet.read().to_pandas(date_as_object=False)
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"Cannot read {file.path.name} as Parquet; check the file, or export it again") from error


def _cut(grid: Grid, blank: Table, settings: DataSettings) -> list[Table]:
    """The tables that lie in the grid, as copies of `blank`; or `blank` alone if none does."""
    outlines = find_outlines(grid)
    if len(outlines) == 2 and len(outlines[0].body) == 1 and settings.table is None:
        details, outline = outlines
        note = f"Skipped the details above the table: {listed(filter(None, details.names))}"
        outlines = [replace(outline, notes=[note, *outline.notes])]
    if len(outlines) < 2:
        return [_table(grid, outline, blank, settings) for outline in outlines] or [blank]

    if settings.table is not None:
        if settings.table > len(outlines):
            raise UserError(f"{blank.name} has only {len(outlines)} tables; set data.table={len(outlines)} or less")
        return [_table(grid, outlines[settings.table - 1], blank, settings)]
    if all(outline.names == outlines[0].names for outline in outlines):
        # A block for each site or year, or a page of a report. Its last title stands for it, as a sheet's name would.
        titles = [re.sub(r"^[./ ]+|/", " ", outline.title.rpartition("\n")[2]).strip() for outline in outlines]
        return [
            _table(grid, outline, replace(blank, path=blank.path / title), settings)
            for outline, title in zip(outlines, titles, strict=True)
        ]
    places = [f"{quoted(', '.join(filter(None, one.names)), 40)} from row {one.body[0]}" for one in outlines]
    largest = max(range(len(outlines)), key=lambda at: len(outlines[at].body))
    fault = f"{blank.name} has {len(outlines)} tables ({listed(places, 4)}); choose one, as in data.table={largest + 1}"
    return [replace(_table(grid, outlines[largest], blank, settings), fault=fault)]


def _table(grid: Grid, outline: Outline, blank: Table, settings: DataSettings) -> Table:
    body = outline.body
    is_unbroken = body[-1] - body[0] + 1 == len(body)
    columns = [
        Column(name, whole[body[0] : body[-1] + 1] if is_unbroken else whole.take(body), unit, settings.decimal)
        for name, unit, whole in zip(outline.names, outline.units, grid, strict=True)
    ]
    columns = [column for column in columns if column.name or filled(column.cells).any()]
    table = replace(blank, rows=body + 1, title=outline.title, notes=[*blank.notes, *outline.notes])
    if settings.header or not any(outline.names):
        names = settings.header or [f"column {at + 1}" for at in range(len(columns))]
        if len(names) != len(columns):
            raise UserError(f"data.header has {len(names)} names, and {table.name} has {len(columns)} columns")
        columns = [replace(column, name=name) for column, name in zip(columns, names, strict=True)]
        table = replace(table, has_header=bool(settings.header))
    elif blank.separator and not columns[-1].name:
        columns = _with_row_names(columns, table)
    return replace(table, columns=_by_name([one for column in columns for one in _unpacked(column)], settings))


def _with_row_names(columns: list[Column], table: Table) -> list[Column]:
    """Shifts the names right where each row starts with its number, as R writes. Refuses any other extra cells."""
    named = 1 + max(at for at, column in enumerate(columns) if column.name)
    names, overflow = [column.name for column in columns[:named]], filled(columns[named].cells)
    if overflow.all() and named + 1 == len(columns) and "year" not in words(names[0]):
        numbers = pa.array(np.arange(1, len(table) + 1)).cast(columns[0].cells.type)
        if columns[0].cells.equals(numbers):
            return [replace(column, name=name) for column, name in zip(columns, ["", *names], strict=True)]
    fact = f"{table.name}, row {table.rows[overflow.argmax()]} has more cells than the header has names"
    if not overflow.all():
        raise UserError(f"{fact}; name the column, or put quotes around the cell that holds {table.separator!r}")
    names = [column.name or f"column {at + 1}" for at, column in enumerate(columns)]
    raise UserError(f"{fact}, as every row has; name all columns in their order, as in {setting('header', names)}")


def _unpacked(column: Column) -> list[Column]:
    r"""Statistical offices pack several keys into one column, headed like `unit,geo\time`."""
    names = column.name.partition("\\")[0].split(",")
    if len(names) == 1 or column.kind != "text" or any(" " in name for name in names):
        return [column]
    pieces = pc.split_pattern(column.cells, ",")
    if (pc.list_value_length(pieces).to_numpy() != len(names)).any():
        return [column]
    return [replace(column, name=name, cells=trimmed(pc.list_element(pieces, at))) for at, name in enumerate(names)]


def _by_name(columns: list[Column], settings: DataSettings) -> dict[str, Column]:
    """Each column under a name of its own, and without the user's markers of no value."""
    named: dict[str, Column] = {}
    for at, column in enumerate(columns):
        name = label(column.name) or f"{UNNAMED}{at}"
        if name in named:
            name = f"{name} #{at + 1}"
        cells, markers = column.cells, tuple(map(as_text, settings.empty))
        if markers:
            # The marker -999 is also written -999.0 and -999.00.
            plain = pc.replace_substring_regex(cells, r"^(-?\d+)(?:[.,]0{1,2}|([.,]\d*[1-9])0+)$", r"\1\2")
            listed_ones = pa.array(markers, cells.type)
            is_marker = pc.or_(pc.is_in(cells, listed_ones), pc.is_in(plain, listed_ones))
            cells = pc.if_else(is_marker, pa.scalar("", cells.type), cells)
        named[name] = replace(column, name=name, cells=cells, empty=markers)
    return named
