"""A clean table: named columns of data, each read as numbers or as labels on demand."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import PurePath

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fedcarbon.common.errors import UserError, choices
from fedcarbon.common.wording import listed, quoted, setting
from fedcarbon.datasets.tables.cells import Kind, kind, spread, words
from fedcarbon.datasets.tables.numbers import Mark, decimal_mark, parse_numbers

UNNAMED = "Unnamed: "  # as pandas writes it, so that a file and its frame have the same columns
_SENTINELS = (-99.99, -999, -9999)
_COUNTERS = ("", "no", "index", "row", "id")


class UnusableTable(UserError):
    """A table lacks what is asked of it. Among several tables it can be skipped."""


@dataclass(frozen=True, eq=False)
class Column:
    """One column's cells, which stay text until their use is known, so that the code 007 keeps its zeros."""

    name: str
    cells: pa.Array  # trimmed text; "" where empty
    unit: str = ""  # from a row under the header
    mark: Mark | None = None  # where a setting or the column's type fixes it
    empty: tuple[str, ...] = ()  # the user's markers of no value, which have been blanked

    @cached_property
    def sample(self) -> list[str]:
        """Up to 120 filled cells, taken evenly."""
        return spread(self.cells, 120).to_pylist()

    @cached_property
    def kind(self) -> Kind:
        """What most of the filled cells are. Markers count only where there is nothing else."""
        kinds = Counter(map(kind, self.sample))
        if set(kinds) == {"marker"}:
            kinds = Counter(map(kind, pc.unique(self.cells).to_pylist()))
        real = [name for name in kinds if name not in ("marker", "empty")]
        return max(sorted(real), key=kinds.__getitem__) if real else "marker" if kinds else "empty"

    @cached_property
    def distinct(self) -> tuple[np.ndarray, pa.Array]:
        """Each row's position among the distinct cells, and those cells."""
        encoded = self.cells.dictionary_encode()
        return encoded.indices.to_numpy(), encoded.dictionary

    @cached_property
    def labels(self) -> pd.Categorical:
        """The cells as names, in name order; NaN where empty."""
        codes, cells = self.distinct
        names = pd.Categorical([label(cell) or None for cell in cells.to_pylist()])
        return pd.Categorical.from_codes(names.codes[codes], dtype=names.dtype, validate=False)

    @property
    def is_counter(self) -> bool:
        """Whether its name is one that programs give to row numbers."""
        return self.name.startswith(UNNAMED) or (self.name != "NO" and words(self.name) in _COUNTERS)  # NO is a gas

    def matches(self, pattern: str) -> bool:
        """Whether `pattern` is the column's name in any case, or a glob that fits it. Globs take only measurements."""
        name, pattern = self.name.casefold(), pattern.casefold()
        return name == pattern or (fnmatchcase(name, pattern) and self.kind == "number" and not self.is_counter)


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of one length, and where they came from."""

    name: str  # for messages
    path: PurePath  # a sheet counts as a file in its workbook
    columns: dict[str, Column]
    rows: np.ndarray  # each row's number in the file
    title: str = ""
    separator: str | None = None
    has_header: bool = True  # if not, its columns are named by their number
    fault: str | None = None  # why it cannot be used as it is
    notes: list[str] = field(default_factory=list)  # everything skipped or assumed; reading numbers adds to it

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, name: str, setting: str) -> Column:
        """The column that the user named in `setting`, in any letter case and spacing."""
        alike = [column for column in self.columns.values() if _squeezed(column.name) == _squeezed(name)]
        if name in self.columns or len(alike) == 1:
            return self.columns.get(name) or alike[0]
        raise UnusableTable(f"{setting}: {self.name} has no column {name!r}; {choices(name, self.columns)}")

    def filter(self, keep: np.ndarray) -> "Table":
        """The rows that `keep` marks."""
        columns = {name: replace(column, cells=column.cells.filter(keep)) for name, column in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[keep])

    def locate(self, column: Column, position: int) -> str:
        """The start of a message about one cell."""
        cell = quoted(column.cells[position].as_py())
        return f"{self.name}, row {self.rows[position]}, column {column.name!r}: {cell}"

    def require(self, column: Column, is_right: np.ndarray, complaint: str) -> None:
        """Refuses the first cell of the column that is not marked right, with the `complaint` after its place."""
        if not is_right.all():
            raise UserError(f"{self.locate(column, int(is_right.argmin()))} {complaint}")

    def combinations(self, columns: Sequence[Column]) -> int:
        """How many distinct rows these columns have."""
        if len(columns) == 1:
            return len(columns[0].distinct[1])
        key = np.zeros(len(self), dtype=np.int64)
        for column in columns:
            codes, cells = column.distinct
            key = pd.factorize(key * len(cells) + codes)[0]
        return int(key.max(initial=0)) + 1

    def numbers(self, column: Column) -> np.ndarray:
        """A column as floats, with NaN where it is empty. Text in it is an error that names the row."""
        mark = column.mark or decimal_mark(spread(column.cells, 200)) or self._mark_by_context(column)
        values, unread, markers, flags = parse_numbers(column.cells, mark)
        if len(unread):
            texts = pc.unique(column.cells.take(unread)).to_pylist()
            fix = f", or if it means no value, set {setting('empty', [*column.empty, *texts[:5]])}"
            raise UserError(
                f"{self.locate(column, unread[0])} is not a number with a decimal {mark}; "
                f"correct it{fix if len(texts) <= 5 else ', or choose a column of numbers'}"
            )
        if markers:
            self.notes.append(f"Took as empty: {listed(map(repr, sorted(markers)))}")
        lowest = np.fmin.reduce(values, initial=0)
        if lowest in _SENTINELS:
            fix = f"if it means no value, set data.empty='[{lowest:g}]'"
            self.notes.append(f"Kept {lowest:g} in {column.name!r} as a number; {fix}")
        if flags:
            self.notes.append("Ignored the flags that follow some numbers")
        return values

    def to_frame(self) -> pd.DataFrame:
        """Number columns as floats and the others as text, indexed by row number."""
        columns = {
            name: self.numbers(column) if column.kind == "number" else column.labels.astype("str")
            for name, column in self.columns.items()
        }
        return pd.DataFrame(columns, index=pd.Index(self.rows, name="row"))

    @cached_property
    def _mark_of_all(self) -> Mark | None:
        numeric = [column for column in self.columns.values() if column.kind == "number"]
        return decimal_mark(pa.array([cell for column in numeric for cell in column.sample], pa.string()))

    def _mark_by_context(self, column: Column) -> Mark:
        """The decimal mark of a column whose sample fits both conventions, as whole numbers and 1.234 do."""
        marked = column.cells.filter(pc.invert(pc.ascii_is_decimal(column.cells)))  # spares most cells the pattern
        marked = marked.filter(pc.match_substring_regex(marked, r"\d[.,]|[.,]\d"))
        if not len(marked):
            return "point"
        mark = decimal_mark(spread(marked, 10_000)) or self._mark_of_all
        if mark:
            return mark
        # Semicolons are the separator of decimal commas.
        if not pc.match_substring(marked, ",").true_count and self.separator != ";":
            return "point"
        if self.separator == ",":
            self.notes.append(f"Took the commas in {column.name!r} as thousands; data.decimal=comma overrides this")
            return "point"
        example = self.locate(column, pc.index(column.cells, marked[0]).as_py())
        raise UserError(f"{example} may have decimals or thousands; set data.decimal=point or data.decimal=comma")


def label(text: str) -> str:
    """A name on one line, in one Unicode form, without control characters."""
    spaced = " ".join(unicodedata.normalize("NFC", text).split())
    if spaced.isprintable():
        return spaced
    return "".join(character for character in spaced if unicodedata.category(character) != "Cc")


def spelling(name: str) -> str:
    """A key that is equal for names that differ only in case, width or a closing full stop, and for 1 and 1.0."""
    return plain_code(unicodedata.normalize("NFKC", name).casefold().rstrip("."))


def plain_code(name: str) -> str:
    """A whole number without the .0 that programs add in a column that has blanks. Any other name is unchanged."""
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", name)


def _squeezed(name: str) -> str:
    return label(name).casefold().replace(" ", "")
