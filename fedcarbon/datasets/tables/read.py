"""The clean tables in a file, folder, glob or frame."""

import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from fedcarbon.common.errors import UserError
from fedcarbon.datasets.limits import MAX_CELLS
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.datasets.tables.cells import YEAR, as_text, filled, trimmed
from fedcarbon.datasets.tables.files import PARQUET, WORKBOOKS, File, read_files
from fedcarbon.datasets.tables.grids import Grid, as_utf8, find_separator, frame_column, sheet_grids, text_grid
from fedcarbon.datasets.tables.outline import find_outline
from fedcarbon.datasets.tables.table import UNNAMED, Column, Table, label


class NoTable(UserError):
    """The files hold no table at all."""


def read_tables(path: str, settings: DataSettings, notes: list[str]) -> list[Table]:
    """One table for each file or sheet that holds one. Those that do not are named in `notes`."""
    tables, without = [], []
    for file in read_files(path, settings.max_megabytes, notes):
        for table in _tables_in(file, settings, notes):
            if table.columns:
                tables.append(table)
            else:
                without.append(table.name)
    if not tables:
        raise NoTable(f"{path} holds no table; it needs a row of column names with rows of numbers under it")
    notes.extend(f"Skipped {name}: it holds no table of numbers" for name in without)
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


def _tables_in(file: File, settings: DataSettings, notes: list[str]) -> Iterator[Table]:
    suffix, stem = file.path.suffix.lower(), file.path.with_suffix("")
    blank = Table(file.path.name, stem, {}, np.arange(0))
    if not file.content:
        yield blank
    elif suffix in PARQUET or file.content.startswith(b"PAR1\x15"):
        yield frame_table(_parquet(file), settings, blank.name, str(stem))
    elif suffix in WORKBOOKS or file.content.startswith(b"PK\x03\x04"):
        sheets = {
            sheet: _cut(grid, replace(blank, name=f"{blank.name} (sheet {sheet!r})", notes=[]), settings)
            for sheet, grid in sheet_grids(file, settings.sheet, notes)
        }
        several = sum(bool(table.columns) for table in sheets.values()) > 1
        for sheet, table in sheets.items():
            yield replace(table, path=stem / sheet) if several else table
    else:
        text = as_utf8(file, settings.encoding, blank.notes)
        separator = find_separator(text)
        yield _cut(text_grid(text, separator, blank.name), replace(blank, separator=separator), settings)


def _parquet(file: File) -> pd.DataFrame:
    try:
        parquet = pyarrow.parquet.ParquetFile(io.BytesIO(file.content))
        if parquet.metadata.num_rows * parquet.metadata.num_columns > MAX_CELLS:
            raise UserError(f"{file.path.name} is over the limit of {MAX_CELLS:,} cells; save a part of it")
        return parquet.read().to_pandas(date_as_object=False)
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"Cannot read {file.path.name} as Parquet; check the file, or export it again") from error


def _cut(grid: Grid, blank: Table, settings: DataSettings) -> Table:
    """Fills `blank` with the table that lies in the grid, if one does."""
    outline = find_outline(grid, blank.notes)
    if outline is None or not len(body := outline.body):
        return blank
    unbroken = body[-1] - body[0] + 1 == len(body)
    last_named = max(at for at, name in enumerate(outline.names) if name)
    columns = []
    for at, (name, unit, whole) in enumerate(zip(outline.names, outline.units, grid, strict=True)):
        cells = whole[body[0] : body[-1] + 1] if unbroken else whole.take(body)
        if at > last_named and blank.separator and (overflow := np.flatnonzero(filled(cells))).size:
            raise UserError(
                f"{blank.name}, row {body[overflow[0]] + 1} has more cells than the header has names; "
                f"name the column, or put quotes around the cell that holds {blank.separator!r}"
            )
        if name or filled(cells).any():
            columns += _unpacked(Column(name, cells, unit, settings.decimal))
    return replace(blank, columns=_by_name(columns, settings), rows=body + 1, title=outline.title)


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
        cells = column.cells
        if settings.empty:
            markers = pa.array(map(as_text, settings.empty), cells.type)
            cells = pc.if_else(pc.is_in(cells, markers), pa.scalar("", cells.type), cells)
        named[name] = replace(column, name=name, cells=cells)
    return named
