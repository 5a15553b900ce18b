"""Tables in HTML or in Excel's XML of 2003, which many web sites hand out under the name .xls."""

import re
from html.parser import HTMLParser

_START = re.compile(rb"(\xef\xbb\xbf)?\s*<(\?xml|!doctype|!--|html|head|meta|body|style|div|table)", re.IGNORECASE)
_MOST_SPAN = 1000  # columns that one cell may cover or skip


def is_markup(text: bytes) -> bool:
    """Whether the text starts as a web page or an XML document does."""
    return bool(_START.match(text))


def markup_tables(text: bytes) -> list[list[list[str]]]:
    """The rows of cells of each table in a UTF-8 document."""
    parser = _TableParser()
    parser.feed(text.decode())
    return [rows for rows in parser.tables if rows]


class _TableParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.tables: list[list[list[str]]] = [[]]
        self._row: list[str] = []
        self._cell: int | None = None  # the position of the open cell
        self._merged: dict[int, tuple[int, list[str]]] = {}  # by column: the last row that a cell covers, and its row

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        numbers = {name: min(int(value), _MOST_SPAN) for name, value in attrs if value and value.isdecimal()}
        if tag == "table":
            self.tables.append([])
            self._merged, self._cell = {}, None
        elif tag in ("tr", "row", "caption"):
            self._row, self._cell = [], None
            self.tables[-1].append(self._row)
        elif tag == "br":
            self.handle_data(" ")
        if tag in ("td", "th", "cell", "caption"):
            self._open_cell(numbers)

    def handle_endtag(self, tag: str) -> None:
        if tag in ("td", "th", "cell", "caption", "table"):
            self._cell = None

    def handle_data(self, data: str) -> None:
        if self._cell is not None:
            self._row[self._cell] += data

    def _open_cell(self, numbers: dict[str, int]) -> None:
        row, number = self._row, len(self.tables[-1])
        while len(row) in self._merged and self._merged[len(row)][0] >= number:
            row.append(self._merged[len(row)][1][len(row)])  # a label merged down several rows belongs to each
        row += [""] * (numbers.get("ss:index", 1) - 1 - len(row))
        self._cell = len(row)
        self._merged[self._cell] = (number + numbers.get("rowspan", numbers.get("ss:mergedown", 0) + 1) - 1, row)
        row += [""] * max(1, numbers.get("colspan", numbers.get("ss:mergeacross", 0) + 1))
