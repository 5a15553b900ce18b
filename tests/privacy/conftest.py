from dataclasses import dataclass, replace
from itertools import count

import pytest
from deployment.test_runs import Link, link  # noqa: F401
from panels import table

import fedcarbon
from fedcarbon.aggregation import wire
from fedcarbon.aggregation.messages import REQUESTS, PendingResults, Request
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.deployment.provisioning import issuing
from fedcarbon.deployment.provisioning.rosters import signed_roster
from fedcarbon.deployment.site.home import Home
from fedcarbon.privacy.policy import Policy
from fedcarbon.report import run_page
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


class Deployed(Link):
    """Real kits on the deployment tests' stand-in for SuperLink. Each site has its own rows of `frame`."""

    def __init__(self, folder, frame, **policy):
        folder.mkdir()
        super().__init__(folder)
        self.frame, self.policy, self.tap, self._runs = frame, Policy(**policy), Tap(), count()
        self.server, kits = issuing.found(folder / "kits", "localhost", 8443, None, sorted(set(frame.site)), 1)
        self.folder, self.homes, self.names = self.server.folder, {}, []
        self.tap.names = self.names
        for kit in kits:
            self.start(kit)

    def start(self, kit):
        data = DataSettings(path=str(kit.folder / "own.csv"), country="DE")
        self.frame[self.frame.site == kit.name].to_csv(data.path, index=False)
        self.homes[2 + len(self.homes)] = Home.of(replace(kit, data=data, policy=self.policy))
        self.names.append(kit.name)

    def home(self, name):
        return self.homes[2 + self.names.index(name)]

    def push_messages(self, messages):
        for message in messages:
            (ticket,) = super().push_messages([message])
            if ticket in self._replies:
                self.tap.passes(message, self._replies[ticket])
            yield ticket

    def run(self, earlier="", **settings):
        self.tap.heard.clear()
        return super().run(settings, f"run-{next(self._runs)}", earlier, signed_roster(self.server))


@pytest.fixture
def deployed(link, tmp_path, monkeypatch):  # noqa: F811
    """Makes federations. Their reports, which would take half of the time, are written only on request."""
    numbers = count()

    def make(frame, reports=False, **policy):
        if not reports:
            monkeypatch.setattr(run_page, "render", lambda *_, **__: None)
        return Deployed(tmp_path / f"federation-{next(numbers)}", frame, **policy)

    return make


@pytest.fixture(scope="session")
def frame():
    """Three sites with more than a year before the test window, and West, which is new."""
    long = table(NAMES, steps=450, parts=("Power",))
    return long[(long.site != "West") | (long.date >= "2021-12-01")]


@pytest.fixture(scope="session")
def two_years():
    """The same, with enough history before the test window that the three share their calendar."""
    long = table(NAMES, steps=756, start="2020-03-01", parts=("Power",))
    return long[(long.site != "West") | (long.date >= "2021-12-01")]


@pytest.fixture
def train(frame, tmp_path):
    numbers = count()

    def run(source=frame, **options):
        given = {"test_start": "2022-03-10", "data": {"country": "DE"}, "output": tmp_path / f"run-{next(numbers)}"}
        return fedcarbon.run(source, **TINY | given | options)

    return run
