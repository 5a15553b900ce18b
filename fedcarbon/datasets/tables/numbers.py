"""Text to floats, correctly rounded, in either decimal convention."""

import re
from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedcarbon.datasets.tables.cells import MARKER, filled, matching

Mark = Literal["point", "comma"]
_SIGNS = {"point": (".", ","), "comma": (",", ".")}  # decimal, thousands
_FORMS = {
    # Groups of two come before the last group in India's 12,34,567.
    mark: rf"^[-+]?((\d+|[1-9]\d?\d?(\{group}\d\d\d?)*\{group}\d\d\d)(\{decimal}\d*)?|\{decimal}\d+)([eE][-+]?\d+)?$"
    for mark, (decimal, group) in _SIGNS.items()
}
_FULL_WIDTH = {code + 0xFEE0: code for code in map(ord, "0123456789.,+-()")}
_TO_ASCII = _FULL_WIDTH | {0x2212: ord("-"), 0x2013: ord("-")}
_TRUTH = {"true": "1", "false": "0"}
# Statistical offices' status letters. None of them is a multiplier or a unit, as k, m, t and bn would be.
_FLAG = re.compile(r"(?<=\d)(?: (?!bn)([bcdefinprsuz]{1,3})| ?[(\[]([a-z])[)\]]| ?(\*+))$")
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(\D|$))")
_NEGATIVE = re.compile(r"^\((.+)\)$|^(.+)-$")


class Numbers(NamedTuple):
    """A column read as numbers."""

    values: np.ndarray  # NaN where there is no number
    unread: np.ndarray  # positions of cells that are neither a number nor empty
    markers: set[str]  # spellings of "no value" that were met
    flags: set[str]  # letters dropped after numbers


def decimal_mark(cells: pa.Array) -> Mark | None:
    """The convention that more of these cells fit, or None where they fit both alike, as 1,234 does."""
    tidied = pa.array([_tidy(cell, set()) for cell in cells.to_pylist()], pa.string())
    point, comma = (matching(tidied, _FORMS[mark]).sum() for mark in ("point", "comma"))
    return None if point == comma else "point" if point > comma else "comma"


def parse_numbers(cells: pa.Array, mark: Mark) -> Numbers:
    """Reads trimmed cells as numbers whose decimals follow `mark`."""
    values = _well_formed(cells, mark)
    odd = np.flatnonzero(~np.isfinite(values) & filled(cells))
    encoded = cells.take(odd).dictionary_encode()
    distinct, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()

    flags: set[str] = set()
    mended = _well_formed(pa.array([_tidy(cell, flags) for cell in distinct], pa.string()), mark)
    values[odd] = np.where(np.isfinite(mended), mended, np.nan)[codes]
    markers = set(filter(MARKER.fullmatch, distinct))
    is_marker = np.array([cell in markers for cell in distinct], dtype=bool)
    return Numbers(values, odd[np.isnan(values[odd]) & ~is_marker[codes]], markers, flags)


def _well_formed(cells: pa.Array, mark: Mark) -> np.ndarray:
    if mark == "point":
        with suppress(pa.ArrowInvalid):
            _cast(cells[:200], filled(cells[:200]))  # a cast that fails on every cell is slow to say so
            return _cast(cells, filled(cells))
    decimal, group = _SIGNS[mark]
    plain = pc.replace_substring(pc.replace_substring(cells, group, ""), decimal, ".")
    return _cast(plain, matching(cells, _FORMS[mark]))


def _cast(cells: pa.Array, where: np.ndarray) -> np.ndarray:
    if where.all():
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
    values = np.full(len(cells), np.nan)
    values[where] = cells.filter(where).cast(pa.float64()).to_numpy()
    return values


def _tidy(cell: str, flags: set[str]) -> str:
    text = _TRUTH.get(cell.lower()) or cell.translate(_TO_ASCII)
    flag = _FLAG.search(text)
    if flag:
        flags.add(flag[0].strip())
        text = text[: flag.start()]
    return _NEGATIVE.sub(r"-\1\2", _SPACED_THOUSANDS.sub("", text))
