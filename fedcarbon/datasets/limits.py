"""Sizes beyond any real use, at which reading stops before it takes the machine's memory."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from fedcarbon.common.errors import UserError

MAX_SITES = 20_000
MAX_STEPS = 5_000_000  # in one site's calendar: 142 years of quarter hours
MAX_CELLS = 200_000_000  # in all sites' calendars together
MAX_YEARS = 150  # spanned by data finer than annual
MAX_RAGGED_ROWS = 2_000_000  # in one file: rows with too few or too many cells, which are read one by one
MAX_TABLE_CELLS = 50_000_000  # in all the tables read, unless data.max_megabytes is raised
DEFAULT_MEGABYTES = 1024


class CellLimit:
    """One limit on the cells of all the tables together. Memory follows the cells, and short ones take few bytes."""

    def __init__(self, megabytes: int) -> None:
        """`megabytes` is `data.max_megabytes`, with which the limit grows."""
        self._most = MAX_TABLE_CELLS * max(megabytes, DEFAULT_MEGABYTES) // DEFAULT_MEGABYTES
        self._counted = 0

    def count(self, cells: int, name: str) -> None:
        """Counts cells of the file `name` that are about to be read, and refuses them if they are too many."""
        self._counted += cells
        if self._counted > self._most:
            needed = math.ceil(self._counted / MAX_TABLE_CELLS) * DEFAULT_MEGABYTES
            raise UserError(
                f"With {name} the data has {self._counted:,} cells, over the limit of {self._most:,}; read less, "
                f"or set data.max_megabytes={needed} on a machine with {needed * 6 // DEFAULT_MEGABYTES} GB of memory"
            )


@contextmanager
def enough_memory() -> Iterator[None]:
    """Words a lack of memory for the user, on a machine too small for data that is within the limits."""
    try:
        yield
    except MemoryError:
        raise UserError("The data does not fit in this machine's memory; read fewer files, rows or columns") from None
