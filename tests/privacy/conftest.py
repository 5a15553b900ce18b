from dataclasses import dataclass
from itertools import count

import pytest
from panels import table

import fedcarbon
from fedcarbon.aggregation import wire
from fedcarbon.aggregation.messages import REQUESTS, PendingResults, Request
from fedcarbon.simulation.grid import ResidentGrid

NAMES = ("East", "North", "South", "West")
TINY = {"rounds": 2, "workers": 1, "horizon": 3, "model": {"hidden": 4, "head": "none", "arima": False, "garch": False}}


@dataclass
class Heard:
    site: str
    request: Request
    pending: PendingResults
    reply: object  # or the text of an error


class Tap:
    """Hears all that the server does. `meddle` sees each answer, and may return False to lose it."""

    def __init__(self):
        self.heard, self.meddle = [], lambda heard: None
        self.names = NAMES  # of the sites, in order

    def of(self, kind, site=None):
        return [one for one in self.heard if isinstance(one.request, kind) and site in (None, one.site)]

    def passes(self, message, answer):
        (kind,) = (kind for kind in REQUESTS if kind.route == message.metadata.message_type)
        reply = answer.error.reason if answer.has_error() else wire.decode(answer.content, "reply", kind.reply)
        asked = wire.decode(message.content, "request", kind), wire.decode(message.content, "pending", PendingResults)
        self.heard.append(Heard(self.names[message.metadata.dst_node_id - 2], *asked, reply))
        return self.meddle(self.heard[-1]) is not False


@pytest.fixture
def tap(monkeypatch):
    tap, deliver = Tap(), ResidentGrid.send_and_receive

    def tapped(grid, messages, timeout=None):
        answers = deliver(grid, messages, timeout=timeout)
        return [answer for message, answer in zip(messages, answers, strict=True) if tap.passes(message, answer)]

    monkeypatch.setattr(ResidentGrid, "send_and_receive", tapped)
    return tap


@pytest.fixture(scope="session")
def frame():
    """Three sites with more than a year before the test window, and West, which is new."""
    long = table(NAMES, steps=450, parts=("Power",))
    return long[(long.site != "West") | (long.date >= "2021-12-01")]


@pytest.fixture
def train(frame, tmp_path):
    numbers = count()

    def run(source=frame, **options):
        given = {"test_start": "2022-03-10", "data": {"country": "DE"}, "output": tmp_path / f"run-{next(numbers)}"}
        return fedcarbon.run(source, **TINY | given | options)

    return run
