"""The deployed ServerApp and sites, joined by a stand-in for SuperLink. The rehearsal uses the real one."""

import json
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
from flwr.app import Context, Message, RecordDict
from flwr.proto.node_pb2 import NodeInfo
from flwr.supercore.task_identity import TaskIdentity

import fedcarbon
from fedcarbon import UserError, state
from fedcarbon.aggregation import wire
from fedcarbon.aggregation.messages import Describe, PendingResults, Phase, Prepare
from fedcarbon.common.frequency import DAILY
from fedcarbon.datasets import load
from fedcarbon.datasets.demo import demo_panel
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.deployment.server import grid
from fedcarbon.deployment.server.coordinator import Coordinator
from fedcarbon.deployment.server.run_config import RunConfig
from fedcarbon.deployment.site.app import home_of
from fedcarbon.deployment.site.executor import answer
from fedcarbon.deployment.site.home import Home
from fedcarbon.deployment.ticket import Ticket
from fedcarbon.drivers.federated.task import Columns, TableTask
from fedcarbon.job import Choice, Job, Task
from fedcarbon.privacy.policy import Policy

CLEAR = {"privacy": "none"}  # tests/privacy has the runs with secure sums
HYBRID = CLEAR | {"model": {"hidden": 4, "tree_exchanges": 3}, "strategy": "scaffold", "horizon": 3, "rounds": 3}
NAIVE = CLEAR | {"model": "naive", "horizon": 3}
TICKET = Ticket("first", "0" * 32)


def context(**node_config):
    return Context(1, 1, node_config, RecordDict(), {})


class Link:
    """`meddle` sees each message once its site has done the work, and may return False to lose the reply."""

    def __init__(self, folder):
        self.folder, self.away, self.meddle = folder, set(), lambda name, message: None
        self._ids, self._replies, self._restarts = count(), {}, {}
        self._residences, self.keep = {}, 12
        self.homes = {}
        for node, series in enumerate(demo_panel(3, 210, 0).sites, start=2):
            (home := folder / f"site-{node}").mkdir()
            self.homes[node] = Home(
                home, series.name, DataSettings(path=str(home / "own.csv")), Policy(allow_clear=True)
            )
        self.names = [home.name for home in self.homes.values()]
        self.hand_out(200)

    def hand_out(self, days):
        for home, series in zip(self.homes.values(), demo_panel(3, 210, 0).sites, strict=True):
            table = series.values[:days].rename("value").rename_axis("time").reset_index()
            table.assign(site=home.name).to_csv(home.data.path, index=False)

    def get_nodes(self):
        return [
            NodeInfo(node_id=node, name=name, status="online", last_activated_at=str(self._restarts.get(node)))
            for node, name in zip(self.homes, self.names, strict=True)
            if name not in self.away
        ]

    def push_messages(self, messages):
        for message in messages:
            node = message.metadata.dst_node_id
            message.metadata.__dict__["_message_id"] = ticket = str(next(self._ids))
            reply = answer(self.homes[node], message, context(), self._residences.setdefault(node, {}))
            if self.meddle(self.homes[node].name, message) is False:
                self._restarts[node] = ticket
                del self._residences[node]
            else:
                self._replies[ticket] = reply
            yield ticket

    def pull_messages(self, tickets):
        return [self._replies.pop(ticket) for ticket in tickets if ticket in self._replies]

    def run(self, settings, name="first", earlier="", roster=None):
        config = RunConfig(json.dumps(settings), name, earlier, patience=0)
        return fedcarbon.Run(Coordinator(self, self, context(), self.folder, self.names, roster, self.keep).run(config))

    def models(self, name="first"):
        found = [*self.folder.glob(f"site-*/runs/{name}/model/sites/*"), *self.folder.glob(f"runs/{name}/model/*")]
        return {path.name: path.read_bytes() for path in found}

    def ask(self, request, ticket=TICKET, route=None):
        content = wire.encode(request=request, pending=PendingResults(), ticket=ticket)
        return answer(self.homes[2], Message(content, 2, route or request.route), context())


def models(run):
    return {path.name: path.read_bytes() for path in run.folder.glob("model/**/*.safetensors")}


@pytest.fixture
def link(tmp_path, monkeypatch):
    monkeypatch.setattr(grid, "POLL", 0)
    TaskIdentity.run_id = TaskIdentity.node_id = TaskIdentity.task_id = 1
    return Link(tmp_path)


def locally(link, command, *earlier, **settings):
    output = link.folder / f"local-{command.__name__}"
    return command(*earlier, str(link.folder / "site-*/own.csv"), output=output, workers=1, **settings)


def test_a_run_and_its_update_have_the_local_runtimes_bytes_though_a_site_restarts_at_every_message(link):
    turn = count()
    link.meddle = lambda name, _: name != link.names[0] or next(turn) % 2 == 1
    link.run(HYBRID)
    first = locally(link, fedcarbon.run, **HYBRID)
    assert link.models() == models(first) and len(models(first)) == 4

    link.hand_out(210)
    link.run(CLEAR, "second", earlier="first")
    assert link.models("second") == models(locally(link, fedcarbon.update, first)) != models(first)

    own = fedcarbon.Run(link.homes[3].results("second"))
    assert own.info["review"]["points"] == 3
    assert fedcarbon.forecast(own, output=link.folder / "alone").forecast.equals(own.forecast)


def test_a_site_too_short_to_forecast_keeps_its_history_for_the_next_update(link):
    path = Path(link.homes[2].data.path)
    heading, *rows = path.read_text().splitlines()
    path.write_text("\n".join([heading, *rows[-12:-6]]))
    assert any("not forecast" in note for note in link.run(NAIVE).info["notes"])
    path.write_text("\n".join([heading, *rows[-6:]]))
    link.run(CLEAR, "second", earlier="first")
    assert len(fedcarbon.Run(link.homes[2].results("second")).forecast) == 3


def test_a_site_that_holds_a_series_refuses_a_run_on_tables(link):
    columns = Columns("value", ("time",), ())
    job = Job(model=Choice("least_squares"))
    assert "unknown model" in link.ask(Prepare(job, TableTask(columns, 1), Phase("final", None, 1, 1.0))).error.reason


def test_a_site_reads_its_file_once_and_rounds_do_not_rewrite_its_state(link, monkeypatch):
    events, read, save = [], load.load, state.save
    monkeypatch.setattr(load, "load", lambda *given: events.append("read") or read(*given))
    monkeypatch.setattr(
        state, "save", lambda path, *rest, **keys: events.append(path.name) or save(path, *rest, **keys)
    )
    link.meddle = lambda _, message: events.append(message.metadata.message_type)
    link.run(HYBRID | {"model": {"hidden": 4, "head": "none"}})
    assert events.count("read") == 3
    rounds = [at for at, event in enumerate(events) if event == "train.round"]
    assert "state.safetensors" in events and "state.safetensors" not in events[rounds[2] : rounds[8]]


def test_a_site_under_another_name_than_in_its_file_can_still_forecast_alone(link):
    link.homes[2], link.names[0] = replace(link.homes[2], name="Plant 7"), "Plant 7"
    link.run(NAIVE)
    own = fedcarbon.Run(link.homes[2].results("first"))
    assert set(own.backtest["site"]) == {"Plant 7"} and (own.folder / "report.html").exists()
    assert fedcarbon.forecast(own, output=link.folder / "alone").forecast.equals(own.forecast)


def test_losing_the_quorum_stops_the_run_without_using_up_its_rounds(link):
    def cut(_, message):
        if message.metadata.message_type == "train.round":
            link.away = set(link.names[1:])
        return not link.away

    link.meddle = cut
    with pytest.raises(UserError, match="cannot be reached"):
        link.run(HYBRID)
    link.away, link.meddle = set(), lambda *_: None
    with pytest.raises(UserError, match="other rounds"):
        link.run(HYBRID | {"rounds": 4})
    link.hand_out(201)
    with pytest.raises(UserError, match="other data for"):
        link.run(HYBRID)
    link.hand_out(200)
    link.run(HYBRID)
    assert link.models() == models(locally(link, fedcarbon.run, **HYBRID))


def test_a_run_resumes_without_a_site_that_has_gone_for_good(link):
    def crash(_, message):
        if message.metadata.message_type == "evaluate.forecast":
            raise KeyboardInterrupt

    link.meddle = crash
    with pytest.raises(KeyboardInterrupt):
        link.run(NAIVE)
    link.away, link.meddle = {link.names[2]}, lambda *_: None
    assert any(note.startswith(f"{link.names[2]}: not connected") for note in link.run(NAIVE).info["notes"])
    assert [home.results("first").exists() for home in link.homes.values()] == [True, True, False]


def test_too_few_sites_are_named(link):
    link.away = set(link.names[1:])
    with pytest.raises(UserError, match=f"only 1 of 3 .* at {link.names[1]}, {link.names[2]}"):
        link.run(NAIVE)


def test_a_site_cannot_answer_under_anothers_name(link):
    link.homes[2] = replace(link.homes[2], name="Someone else")
    with pytest.raises(UserError, match="answers as 'Someone else'"):
        link.run(NAIVE)


def test_a_fault_in_a_sites_file_is_told_to_its_operator_and_not_to_the_server(link, caplog):
    with Path(link.homes[2].data.path).open("a") as file:
        file.write(f"2020-01-05,987654.25,{link.names[0]}\n")
    run = link.run(NAIVE)
    assert "2020-01-05" in caplog.text
    assert f"{link.names[0]}: could not read its data; the site's own output says why" in run.info["notes"]
    assert "987654" not in str(run.info) and "different values" not in str(run.info)
    assert "could not read" in link.homes[2].gate(TICKET).log.read_text()


def test_a_site_drops_the_work_of_runs_that_are_finished_or_begun_afresh(link):
    link.ask(Describe())
    link.ask(Describe(), replace(TICKET, name="paused"))
    link.run(NAIVE)
    link.run(NAIVE, "second")
    assert sorted(path.stem for path in link.homes[2].work.iterdir()) == ["paused", "second"]


def test_a_site_never_overwrites_its_results(link):
    link.run(NAIVE)
    with pytest.raises(UserError, match="already has a run called first"):
        link.run(NAIVE)
    assert "already has a run" in link.ask(Describe()).error.reason


@pytest.mark.parametrize("change", [{"name": "../up"}, {"token": "../up"}, {"earlier": "/etc"}, {"name": "a\n"}])
def test_a_ticket_cannot_name_a_path(link, change):
    assert "no valid run" in link.ask(Describe(), replace(TICKET, **change)).error.reason
    assert sorted(path.name for path in link.homes[2].folder.rglob("*")) == ["_no-run.jsonl", "own.csv", "sent"]


@pytest.mark.parametrize(
    "model",
    [
        Choice("this"),
        Choice("../data/demo"),
        Choice("naive", {"_target_": "this.s"}),
        Choice("naive", {"seasonal": "${oc.env:FLAG}"}),
    ],
)
def test_the_server_cannot_name_a_class_or_an_interpolation(link, monkeypatch, model):
    monkeypatch.setenv("FLAG", "true")
    request = Prepare(Job(model=Choice("naive")), Task(DAILY, 3), Phase("final", None, 1, 1.0))
    assert not link.ask(request).has_error()
    assert link.ask(replace(request, job=Job(model=model))).has_error()


@pytest.mark.parametrize(("step", "behind"), [(1, "site"), (-1, "server")])
def test_a_site_on_another_protocol_says_who_has_to_upgrade(link, caplog, step, behind):
    advice = f"upgrade fedcarbon at the {behind}"
    assert advice in link.ask(Describe(), replace(TICKET, protocol=TICKET.protocol + step)).error.reason
    assert advice in caplog.text


def test_sites_of_another_release_with_the_same_protocol_take_part(link, monkeypatch):
    monkeypatch.setattr("fedcarbon.client.participant.__version__", "9.9")
    assert not link.run(NAIVE).info["deployment"]["no_forecast"]


@pytest.mark.parametrize("route", ["query", "train.round"])
def test_a_message_outside_the_protocol_is_declined_and_logged(link, route):
    assert "runs only fedcarbon" in link.ask(Describe(), route=route).error.reason
    assert json.loads(link.homes[2].gate(TICKET).log.read_text())["request"] == route


def test_flowers_simulated_nodes_are_the_demos_sites(link, monkeypatch):
    monkeypatch.chdir(link.folder)
    link.homes = {2 + at: home_of(context(**{"partition-id": at, "num-partitions": 3})) for at in range(3)}
    link.names = ["", "", ""]
    Coordinator(link, link, context(), link.folder).run(RunConfig("{model: naive}", "first"))
    assert len(list(link.folder.glob("sites/*/runs/first/forecast.csv"))) == 3
