"""Delimited text, sheets and frames as columns of trimmed text, with titles and footers still in place."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, pairwise, zip_longest

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from fedcarbon.common.errors import UserError, choices
from fedcarbon.datasets.limits import MAX_RAGGED_ROWS, CellLimit
from fedcarbon.datasets.tables.cells import as_text, kind, trimmed
from fedcarbon.datasets.tables.files import File

Grid = list[pa.Array]  # position i of each column is row i + 1 of the file
TEXT = pa.large_string()
_SEPARATORS = "\t;|,"  # a tie goes to the one least likely to stand inside a cell
_USUAL = ["utf_8", "utf_16", "cp1252"]
_COMMENTS = re.compile(r"\A(#.*\n)+")
_HEAD = 2**18  # bytes in which to find the separator and the width


def as_utf8(file: File, encoding: str | None, notes: list[str]) -> bytes:
    """The file's text in UTF-8. Without an `encoding`, it is taken to be in one of the usual three."""
    if encoding is None:
        # Tables hold too little prose for the library's statistics, which take valid UTF-8 for Korean or Cyrillic.
        # With next to nothing to sample, it returns the first of the usual encodings that decodes the whole file.
        match = charset_normalizer.from_bytes(file.content, steps=1, chunk_size=1, cp_isolation=_USUAL).best()
        if match is None:
            raise UserError(f"{file.path.name} is not text in a usual encoding; check the file, or set data.encoding")
        if match.encoding == "utf_8":
            return file.content
        encoding = match.encoding
        notes.append(f"Read as {encoding} text; if names look wrong, set data.encoding")
    try:
        return file.content.decode(encoding).encode()
    except (LookupError, UnicodeError) as error:
        raise UserError(f"{file.path.name} is not {encoding} text; correct data.encoding") from error


def find_separator(text: bytes) -> str:
    """The separator that leaves the most text in whole numbers and dates: a wrong one cuts or joins them."""

    def score(separator: str) -> tuple[int, int]:
        cells = [cell.strip() for cell in chain.from_iterable(_head(text[: _HEAD // 8], separator, 60))]
        # The length bound keeps a whole row of comma-separated digits from passing as one number.
        figures = (cell for cell in cells if len(cell) < 40 and kind(cell) in ("number", "date"))
        return sum(map(len, figures)), len(cells)

    present = [separator for separator in _SEPARATORS if text.count(separator.encode(), 0, _HEAD) > 1]
    return max(present or [","], key=score)


def text_grid(text: bytes, separator: str, name: str, cells: CellLimit) -> Grid:
    """The columns of delimited UTF-8 text. `name` is the file's, for messages."""
    widths = [len(row) for row in _head(text, separator, 200) if len(row) > 1]
    width = int(np.bincount(widths or [1]).argmax())
    lines = text.count(b"\n") or text.count(b"\r")
    cells.count(lines * width, name)
    names = [str(number) for number in range(width)]
    ragged: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.text
        return "skip" if len(ragged) <= MAX_RAGGED_ROWS else "error"

    # Arrow takes a quote for one only straight after the separator.
    if f'{separator} "'.encode() in text[:_HEAD]:
        text = re.sub(rf'({re.escape(separator)}) +"(?![,;\t\r\n])'.encode(), rb'\1"', text)
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            # Rows have numbers only without threads.
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**20),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=b'"' in text,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
        )
        if ragged:
            table = _with_ragged_rows(table, ragged, separator, name, cells)
    except (pa.ArrowInvalid, csv.Error) as error:
        if len(ragged) > MAX_RAGGED_ROWS:
            fault = f"over {MAX_RAGGED_ROWS:,} rows that lack the {width} cells of its first rows"
            raise UserError(f"{name} has {fault}; give every row the same number") from error
        raise UserError(f"{name} is not a well-formed table; look for a quote that is never closed") from error
    return [trimmed(column.combine_chunks()) for column in table.columns]


def rows_grid(rows: Sequence[Sequence[object]], name: str, cells: CellLimit) -> Grid:
    """The columns of these rows, which may differ in length."""
    cells.count(len(rows) * max(map(len, rows), default=0), name)
    return [trimmed(pa.array(map(as_text, column), TEXT)) for column in zip_longest(*rows, fillvalue="")]


def sheet_grids(file: File, sheet: str | None, cells: CellLimit, notes: list[str]) -> Iterator[tuple[str, Grid]]:
    """The name and the columns of the one `sheet`, or else of each visible sheet of the workbook."""
    merges = b"opendocument" not in file.content[:100]  # calamine reads merged cells from Excel's formats only
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(file.content))
        if sheet is not None and sheet not in workbook.sheet_names:
            raise UserError(f"data.sheet: {file.path.name} has no {sheet!r}; {choices(sheet, workbook.sheet_names)}")
        for about in workbook.sheets_metadata:
            if about.typ != SheetTypeEnum.WorkSheet or sheet not in (None, about.name):
                continue
            if sheet is None and about.visible != SheetVisibleEnum.Visible:
                notes.append(f"Skipped the hidden sheet {about.name!r}; data.sheet reads it")
                continue
            content = workbook.get_sheet_by_name(about.name, load_merged_cells=merges)
            rows = content.to_python(skip_empty_area=False)
            for (top, left), (bottom, _) in content.merged_cell_ranges if merges else ():
                for row in rows[top + 1 : bottom + 1]:  # a label merged down several rows belongs to each
                    if left < len(row):
                        row[left] = rows[top][left]
            yield about.name, rows_grid(rows, file.path.name, cells)
    except CalamineError as error:
        raise UserError(f"Cannot read {file.path.name} as a workbook ({error}); save it again as xlsx") from error


def frame_column(column: pd.Series) -> pa.Array:
    """A frame's column as text that reads back to the same values."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    if column.dtype.kind in "fiu":
        return pc.fill_null(pa.array(column.to_numpy(), from_pandas=True).cast(TEXT), "")
    if column.dtype == object:  # it may hold anything, lists included
        column = column.map(as_text, na_action="ignore")
    codes, distinct = pd.factorize(column)
    texts = trimmed(pa.array([*map(as_text, distinct), ""], TEXT))
    return texts.take(np.where(codes < 0, len(distinct), codes))


def _head(text: bytes, separator: str, lines: int) -> list[list[str]]:
    """The first rows after any comments."""
    rows: list[list[str]] = []
    head = io.StringIO(_COMMENTS.sub("", text[:_HEAD].decode("utf-8-sig", errors="ignore")), newline="")
    with suppress(csv.Error):  # an unclosed quote is reported by the full reading
        for row in csv.reader(head, delimiter=separator, skipinitialspace=True):
            rows.append(row)
            if len(rows) == lines:
                break
    return rows


def _with_ragged_rows(table: pa.Table, ragged: dict[int, str], separator: str, name: str, limit: CellLimit) -> pa.Table:
    """Puts back the rows with too few or too many cells, which Arrow cannot hold."""
    rows = [next(csv.reader(io.StringIO(text, newline=""), delimiter=separator), []) for text in ragged.values()]
    for number, row in zip(ragged, rows, strict=True):
        if any(cell.count("\n") > 2 and cell.count(separator) > 2 for cell in row[-1:]):
            raise UserError(f"{name}, row {number + 1}: a quote is never closed; close or remove it")
    # Cells far beyond the table's width are a footer's prose, split at its commas.
    for at in range(table.num_columns, min(max(map(len, rows)), 2 * table.num_columns + 2)):
        limit.count(len(table) // 2, name)  # a blank cell costs about half of what a filled one does
        table = table.append_column(str(at), pa.repeat(pa.scalar("", TEXT), len(table)))
    cells = [[row[at] if at < len(row) else "" for row in rows] for at in range(table.num_columns)]
    mended = pa.table(cells, schema=table.schema)

    numbers = np.fromiter(ragged, dtype=int)
    places = numbers - np.arange(len(numbers))  # how many whole rows come before each ragged one
    pieces, done = [], 0
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(places)) + 1, len(places)]):
        pieces += [table[done : places[start]], mended[start:stop]]
        done = places[start]
    return pa.concat_tables([*pieces, table[done:]])
