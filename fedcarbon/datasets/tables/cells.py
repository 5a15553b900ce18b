"""What a single cell looks like, before anything is known of its column."""

import re
from datetime import date, time
from functools import lru_cache
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Kind = Literal["empty", "marker", "number", "date", "text"]

# How publishers and spreadsheets write "no value". The two-letter ones are the inventories' notation keys.
MARKER = re.compile(
    r"[-\u2010-\u2015\u2212.\u2026?*x]+|:( ?[a-z]{1,3})?|#[a-z/0]+[!?]?|n[./]? ?[ad]\.?|na[nt]|<na>|null|none|missing"
    r"|no data|not available|[-+]?inf(inity)?|(no|ne|na|ie|c)(, ?(no|ne|na|ie|c))*",
    re.IGNORECASE,
)
YEAR = re.compile(r"(1[7-9]|2[01])\d\d(\.0)?")
MONTH = re.compile(r"(19|20)\d\d(0[1-9]|1[0-3])")  # 202401; month 13 is the whole year
TOTAL = re.compile(r"(grand )?totals?|sum|all( sectors| sources| fuels)?|gesamt|summe|insgesamt", re.IGNORECASE)
CLOCK = re.compile(r"\d\d?([AB]?:\d\d.*|h\d\d| ?[ap]\.? ?m\b.*)|(12 )?(noon|midnight)", re.IGNORECASE)
TIME_NAME = re.compile(
    r"date|time|date ?time|timestamp|ds|day|week|month|quarter|year|period|time period|yyyy ?mm( ?dd)?"
    r"|year ?(month|week|quarter)|yyyy ?(ww|q)|(iso|calendar) week|(fiscal|financial) year|fy"
    r"|datum|zeit|jahr|fecha|año|année|anno|ano|日期|年份"
)
_NUMBER = re.compile(r"[-+\u2212(]?[.,]?\d[\d.,'\u2019\s]*([eE][-+]?\d+)?[-)]?\*?( [a-z]{1,3})?")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"([a-z]{3,9},? )?("
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})|\d{8}(?=T)|\d{4}年.*"
    r"|\d{4}([-/\u2013]|[- ]?[mqw])\d\d?|\d{4} ?[-/\u2013] ?\d{4}|\d\d?[-/]\d{4}|q\d[- /]?\d{4}"
    rf"|(\d\d?(st|nd|rd|th)?[-. /]*)?{_MONTH}[-, /]*(\d\d?(st|nd|rd|th)?[-, /]+)?(\d\d|\d{{4}})"
    rf"|\d{{4}}[- /]{_MONTH}([- /]\d\d?)?"
    rf"|{_MONTH} +\d\d?(?= \d\d:\d\d.* \d{{4}}$)"
    r"|fy ?'?(\d\d|\d{4})([-/]\d\d(\d\d)?)?( ?-?q[1-4])?|q[1-4][- ]?fy ?'?[-/\d]{2,9}"
    r"|(\d{4}[-/]\d\d(\d\d)? q[1-4]|q[1-4] \d{4}[-/]\d\d(\d\d)?)|\d{4}[- ]?[hs][12]|[1-4]q ?(\d\d|\d{4})"
    r")([T, :]+(\d|noon|midnight|to \w|[-\u2013] \w).*|/\d{4}-.*| at \d.*)?"
    r"|\d{4}[-/]\d\d ?(\*+|[(\[][a-z. ]+[)\]]|[epr])",
    re.IGNORECASE,
)


@lru_cache(maxsize=2**14)  # the same samples are judged by several steps
def kind(cell: str) -> Kind:
    """What a trimmed cell holds, by its look alone."""
    if not cell:
        return "empty"
    if _DATE.fullmatch(cell):
        return "date"
    if _NUMBER.fullmatch(cell):
        return "number"
    return "marker" if MARKER.fullmatch(cell) else "text"


def words(name: str) -> str:
    """A column's name as lower-case words, without whatever it has in brackets."""
    bare = re.sub(r"[(\[\uff08].*", "", name)
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", bare).casefold()))


def as_text(value: object) -> str:
    """A typed cell as the text that reads back to exactly it, so that every format takes one path from here."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else repr(float(value))
    if isinstance(value, date | time):
        return value.isoformat().removesuffix("T00:00:00")
    return str(value)


def trimmed(cells: pa.Array) -> pa.Array:
    """The cells without the spaces and invisible characters at their ends."""
    # Trimming copies the column, and few need it: those with a cell that starts or ends outside visible ASCII.
    bounds, text = _bounds(cells), np.frombuffer(cells.buffers()[2] or b" ", dtype=np.int8)  # non-ASCII is negative
    if text.min() > 32 or all(text.take(ends, mode="clip").min(initial=127) > 32 for ends in (bounds, bounds - 1)):
        return cells
    return pc.utf8_trim(cells, " \t\r\n\0\u00a0\u200b\u3000\ufeff")


def filled(cells: pa.Array) -> np.ndarray:
    """Whether each cell has any text."""
    bounds = _bounds(cells)
    return bounds[1:] > bounds[:-1]


def matching(cells: pa.Array, pattern: str) -> np.ndarray:
    """Whether each cell holds a match of the regular expression."""
    return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)


def lengths(cells: pa.Array) -> np.ndarray:
    """The bytes in each cell."""
    return np.diff(_bounds(cells))


def spread(cells: pa.Array, most: int) -> pa.Array:
    """Up to `most` filled cells, taken evenly from the whole column."""
    present = filled(cells)
    count = int(np.count_nonzero(present))
    picks = np.linspace(0, count - 1, min(most, count)).astype(int)
    return cells.take(picks if count == len(cells) else np.flatnonzero(present)[picks])


def _bounds(cells: pa.Array) -> np.ndarray:
    """Where each cell starts in the column's text, and where the last one ends."""
    width = np.int64 if pa.types.is_large_string(cells.type) else np.int32
    return np.frombuffer(cells.buffers()[1], dtype=width)[cells.offset : cells.offset + len(cells) + 1]
