"""Text whose columns are set apart by spaces, as observatories and older programs write it."""

import re
from collections import Counter

from fedcarbon.common.errors import UserError
from fedcarbon.datasets.tables.cells import kind

_WIDE_GAP = re.compile(r"\s{2,}")
_ANY_GAP = re.compile(r"(?<!\d-\d\d)\s+|\s+(?!\d\d:\d\d)")  # but for that between a date and its clock time
_TWO_NUMBERS = re.compile(r"\d -?\d[\d.]*( |$)")
_COMMENT = "#%"
_SAMPLE = 300  # lines


def is_spaced(head: bytes, separator: str) -> bool:
    """Whether more of the first lines have figures between spaces than have the likeliest separator."""
    lines = _sample(head.decode("utf-8-sig", errors="ignore").splitlines())
    spaced = sum(separator not in line and _is_data(line) for line in lines)
    return spaced > sum(separator in line for line in lines)


def spaced_rows(text: bytes, name: str) -> list[list[str]]:
    """The cells of each line of UTF-8 text. A title or a comment is one cell."""
    lines = [line.strip() for line in text.decode("utf-8-sig").splitlines()]
    data = list(filter(_is_data, _sample(lines)))
    # Where columns are always two spaces apart, a single space is within a name.
    is_aligned = len({len(_WIDE_GAP.split(line)) for line in data}) == 1 and not any(map(_TWO_NUMBERS.search, data))
    gap = _WIDE_GAP if is_aligned and _WIDE_GAP.search(data[0]) else _ANY_GAP
    width = Counter(len(gap.split(line)) for line in data).most_common(1)[0][0]

    rows = []
    for number, line in enumerate(lines):
        cells = gap.split(line)
        if line.startswith(tuple(_COMMENT)) or (len(cells) != width and not _is_data(line)):
            is_comment_above_data = _is_data("".join(lines[number + 1 : number + 2]))
            words = line.lstrip(_COMMENT).strip()
            splits = [each.split(words) for each in (_WIDE_GAP, _ANY_GAP) if is_comment_above_data]
            cells = next((names for names in splits if len(names) == width), [line])
        elif len(cells) != width and not _is_mostly_figures(cells, width):
            cells = [line]
        elif len(cells) != width and _is_data("".join(lines[number + 1 : number + 2])):
            raise UserError(
                f"{name}, row {number + 1} has {len(cells)} cells where the others have {width}, and spaces do not "
                "show which is which; write NA in its blanks, or save the file as CSV"
            )
        rows.append(cells)
    return rows


def _sample(lines: list[str]) -> list[str]:
    return [line for line in lines[: 10 * _SAMPLE] if line and line[0] not in _COMMENT][:_SAMPLE]


def _is_data(line: str) -> bool:
    return _figures(line.split()) > 1 and line[0] not in _COMMENT


def _is_mostly_figures(cells: list[str], width: int) -> bool:
    """Whether the cells are a row of data, and not a title or a footnote that merely holds numbers."""
    return 2 * _figures(cells) >= min(len(cells), width) and len(cells) <= 2 * width


def _figures(cells: list[str]) -> int:
    return sum(kind(cell) in ("number", "date") for cell in cells)
