"""Where the tables lie in a grid: under which titles, with which header, above which footer.

Everything follows from the *figure columns*, those that mostly hold numbers or dates. A row of data has figures
there, a header has words (or a run of periods), and titles and footnotes leave most of them empty.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedcarbon.common.wording import counted, quoted
from fedcarbon.datasets.tables.cells import MONTH, TIME_NAME, TOTAL, YEAR, filled, kind, spread, words
from fedcarbon.datasets.tables.grids import Grid

_REACH = 200  # the most rows of titles, and of footnotes
_NEAR_TOP, _NEAR_BREAK, _MOST_BREAKS = 20, 6, 1000  # rows in which a further table is looked for
Row = list[str]


@dataclass(frozen=True)
class Outline:
    """One table's place in a grid. `names` and `units` have an entry for each of the grid's columns."""

    names: Row  # all blank where there is no header
    units: Row  # what stands between each name and its data
    title: str  # the cells above the header, one on each line
    body: np.ndarray  # positions of the rows of data
    notes: list[str]


def find_outlines(grid: Grid) -> list[Outline]:
    """The tables in the grid, from the top down; none where it has no rows of figures."""
    if not grid:
        return []
    counts = np.zeros(len(grid[0]), dtype=np.int32)
    for column in grid:
        counts += filled(column)
    used = np.flatnonzero(counts)
    whole = _outline(grid, used)
    if whole is None:
        return []
    starts = _further_starts(grid, whole, counts)
    if not starts:
        return [whole]
    outlines = [_outline(grid, rows) for rows in np.split(used, np.searchsorted(used, starts))]
    return [outline for outline in outlines if outline is not None]


def _outline(grid: Grid, used: np.ndarray) -> Outline | None:
    """The one table that these rows of the grid are taken to hold."""
    figures = _figure_columns(grid, used)
    is_comment = pc.starts_with(grid[0].take(used[: 25 * _REACH]), "#").to_numpy(zero_copy_only=False)
    top = _rows(grid, used[: _REACH + np.count_nonzero(is_comment)])
    start = _body_start(top, figures)
    notes = []
    if start is None or _is_title(top[start - 1], top[start], figures):
        start = next((at for at, row in enumerate(top) if _is_data(row, figures) and _count(row) > 1), None)
        if start is None or len(figures) < 2 or start + 1 == len(top):
            return None
        names, units, height = [""] * len(grid), [""] * len(grid), 0
    else:
        first = start - 1
        while first > 0 and used[first - 1] == used[first] - 1 and _count(top[first - 1]) > 1:
            first -= 1
        names, units, height = _header(top[first:start], top[start : start + 20])

    titles = top[: start - height]
    title = "\n".join(cell for row in titles for cell in row if cell)
    if titles:
        notes.append(
            f"Skipped {counted(len(titles), 'row')} above the {'header' if height else 'data'}: {quoted(title)}"
        )
    if height > 1:
        notes.append(f"Took rows {used[start - height] + 1} to {used[start - 1] + 1} as the header")

    body = used[start:]
    tail = _rows(grid, body[-_REACH:])
    footer = _footer_length(tail, body[-_REACH:], figures)
    if footer:
        text = " ".join(cell for row in tail[-footer:] for cell in row if cell)
        notes.append(f"Skipped {counted(footer, 'row')} below the table: {quoted(text)}")
        body = body[:-footer]
    if height:
        body = _without_repeated_header(grid, top[start - 1], body, notes)
    return Outline(names, units, title, body, notes) if len(body) else None


def _figure_columns(grid: Grid, used: np.ndarray) -> list[int]:
    rows = slice(used[0], used[-1] + 1) if len(used) else slice(0)
    return [at for at, column in enumerate(grid) if _holds_figures(spread(column[rows], 120).to_pylist())]


def _is_data(row: Row, figures: list[int]) -> bool:
    numbers, texts = _tally(row, figures)
    return numbers > texts and numbers >= min(2, len(figures))


def _is_title(row: Row, below: Row, figures: list[int]) -> bool:
    """Whether the row just above the data is a title or a comment, so that the table has no header."""
    if row[0].startswith("#") and not all(row[at] for at in figures):
        return True
    return _count(row) == 1 < _count(below) and row.index(max(row)) <= below.index(next(filter(None, below)))


def _further_starts(grid: Grid, outline: Outline, counts: np.ndarray) -> list[int]:
    """Where further tables start within the body of `outline`. `counts` has the filled cells of each row of the grid.

    A further header is looked for near the top, and below each row that is blank or has one cell.
    """
    first, last = outline.body[0], outline.body[-1]
    breaks = first + np.flatnonzero(counts[first:last] <= 1)[:_MOST_BREAKS]
    near = np.r_[first + np.arange(_NEAR_TOP), (breaks[:, None] + np.arange(-1, _NEAR_BREAK)).ravel()]
    near = np.unique(near[(near >= first) & (near <= last)])
    near = near[counts[near] > 0]
    figures, rows = _figure_columns(grid, outline.body), _rows(grid, near)
    has_periods = _is_run_of_periods(outline.names, figures)

    def is_header(row: Row) -> bool:
        if has_periods and row[0] == outline.names[0] and _is_run_of_periods(row, figures):
            return True
        numbers, texts = _tally(row, figures)
        return not numbers and texts >= max(min(2, len(figures)), len(figures) / 2) and _count(row) > 1

    starts = []
    between: list[int] = []  # the rows since the last one of data
    for at, row in enumerate(rows):
        if is_header(row) or _count(row) == 1:
            between.append(at)
            continue
        headers = [rows[above] for above in between if _count(rows[above]) > 1]
        is_repeat = len(headers) == len(between) and outline.names in headers
        if headers and not is_repeat and _is_data(row, figures) and between[0] > 0:
            starts.append(int(near[between[0]]))
        between = []
    return starts


def _rows(grid: Grid, positions: np.ndarray) -> list[Row]:
    return [list(row) for row in zip(*(column.take(positions).to_pylist() for column in grid), strict=True)]


def _count(row: Row) -> int:
    return sum(map(bool, row))


def _holds_figures(cells: Row) -> bool:
    kinds = Counter(kind(cell) for cell in cells if not cell.startswith("#"))
    figures = kinds["number"] + kinds["date"]
    return figures > 0 and figures >= kinds["text"] - 2  # the header's own words do not count against it


def _tally(row: Row, figures: list[int]) -> tuple[int, int]:
    """How many of a row's figure columns hold figures, and how many hold words."""
    kinds = Counter(kind(row[at]) for at in figures)
    return kinds["number"] + kinds["date"], kinds["text"]


def _body_start(top: list[Row], figures: list[int]) -> int | None:
    start = None
    named = False  # whether a row so far gives every figure column a name of its own
    for at, row in enumerate(top):
        numbers, texts = _tally(row, figures)
        worded = texts and not numbers
        if worded or (not named and (_is_run_of_periods(row, figures) or _names_the_time(row, figures))):
            start = at + 1
            named = len({row[column] for column in figures} - {""}) == len(figures)
        elif start is not None and _is_data(row, figures):
            return start
    has_data = start is not None and any(_tally(row, figures)[0] for row in top[start:])
    return start if has_data else None


def _is_run_of_periods(row: Row, figures: list[int]) -> bool:
    cells = [row[at] for at in figures if kind(row[at]) in ("number", "date")]
    years = sum(bool(YEAR.fullmatch(cell)) for cell in cells)
    dates = sum(kind(cell) == "date" or (len(cells) > 5 and bool(MONTH.fullmatch(cell))) for cell in cells)
    periods = len(cells) in (years, dates) or (dates > 3 and years + dates == len(cells))
    return periods and len(set(cells)) > 1 and 2 * sum(bool(row[at]) for at in figures) > len(figures)


def _names_the_time(row: Row, figures: list[int]) -> bool:
    """Whether the row is a header that names the time, though its other names may be numbers, as meters' are."""
    return all(row[at] for at in figures) and any(TIME_NAME.fullmatch(words(row[at])) for at in figures)


def _header(block: list[Row], below: list[Row]) -> tuple[Row, Row, int]:
    """Names, units and the number of rows they take, from the rows that stand directly above the data."""

    def rank(at: int) -> tuple[int, bool, int]:
        row = block[at]
        distinct = {cell for cell in row if kind(cell) != "marker"} - {""}
        return len(distinct), any(TIME_NAME.fullmatch(words(cell)) for cell in row), at

    main = max(range(len(block)), key=rank)
    needed = [at for at, cells in enumerate(zip(*below, strict=True)) if any(cells)]
    names = [block[main][at] for at in needed]
    # Only an index column may lack a name, and then no row above has one for it.
    first_is_named = names[0] or not any(row[needed[0]] for row in block[:main] if _count(row) > 2)
    if first_is_named and all(names[1:]) and len(set(names)) == len(names):
        under = [_joined(row[at] for row in block[main + 1 :]) for at in range(len(block[main]))]
        names = [name or unit for name, unit in zip(block[main], under, strict=True)]
        return names, under, len(block) - main

    # No one row names every column, so names run over several rows, and a group's name covers the blanks after it.
    rows = block[max(0, main - 1) :]
    groups = list(rows[0])
    for at in range(1, len(groups)):
        if not groups[at] and all(len(rows) > 1 and rows[-1][column] for column in (at - 1, at)):
            groups[at] = groups[at - 1]
    names = [_joined(dict.fromkeys(cells)) for cells in zip(groups, *rows[1:], strict=True)]
    return names, [""] * len(names), len(rows)


def _joined(cells: Iterable[str]) -> str:
    return " ".join(filter(None, cells))


def _footer_length(tail: list[Row], positions: np.ndarray, figures: list[int]) -> int:
    last = max((at for at, row in enumerate(tail) if _tally(row, figures)[0] >= min(2, len(figures))), default=None)
    if last is None:
        return 0
    adjoins = np.diff(positions) == 1
    while last + 1 < len(tail) and _continues(tail[last], tail[last + 1], figures, adjoins[last]):
        last += 1
    label = next(filter(None, tail[last])).rstrip(":")
    dated = any(kind(cell) == "date" for cell in tail[last])  # then it is one step of a series that has this name
    is_total = last > 0 and TOTAL.fullmatch(label) and not dated and not any(label in row for row in tail[:last])
    return len(tail) - last - (0 if is_total else 1)


def _continues(above: Row, row: Row, figures: list[int], adjoins: bool) -> bool:
    """Whether a row with hardly any figures is data all the same, rather than a footnote."""
    numbers, texts = _tally(row, figures)
    same_labels = all(bool(cell) == bool(above[at]) for at, cell in enumerate(row) if at not in figures)
    if not numbers:
        return adjoins and same_labels and not texts and _count(row) > 1
    if any({kind(above[at]), kind(row[at])} == {"number", "date"} for at in figures):
        return False
    return adjoins or (same_labels and not texts and _count(row) > 1)


def _without_repeated_header(grid: Grid, header: Row, body: np.ndarray, notes: list[str]) -> np.ndarray:
    """The `body` without the rows that repeat the header, as in files that were joined end to end."""
    alike = np.ones(len(grid[0]), dtype=bool)
    for column, name in zip(grid, header, strict=True):
        alike &= pc.equal(column, pa.scalar(name, column.type)).to_numpy(zero_copy_only=False)
        if np.count_nonzero(alike) == 1:
            return body
    notes.append(f"Skipped {counted(int(alike[body].sum()), 'repeat')} of the header")
    return body[~alike[body]]
