"""A service's log: one line an event on the standard output, with the time in UTC and the machine's name."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from fedcarbon.report.wording import printable


class _Formatter(logging.Formatter):
    def __init__(self, machine: str) -> None:
        super().__init__()
        self._machine = machine

    def formatMessage(self, record: logging.LogRecord) -> str:
        """Formats an event as one line, so that text from another machine cannot pass for a further event."""
        moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
        return printable(f"{moment} {record.levelname} {self._machine}: {record.message}")


@contextmanager
def logging_as(machine: str) -> Iterator[None]:
    """Prints fedcarbon's events, and the warnings of libraries, under the name `machine`."""
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(_Formatter(machine))
    handler.addFilter(lambda record: record.name.startswith("fedcarbon") or record.levelno >= logging.WARNING)
    logging.getLogger("fedcarbon").setLevel(logging.INFO)
    logging.getLogger("flwr").handlers.clear()  # which would print each warning again, with no time
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
        logging.getLogger("fedcarbon").setLevel(logging.NOTSET)
