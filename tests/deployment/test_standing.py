"""A deployment that runs month after month, on the stand-in for SuperLink."""

import errno
import logging
import os
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
from deployment.test_runs import CLEAR, NAIVE, TICKET, link  # noqa: F401
from panels import sites, table

import fedcarbon
from fedcarbon import UserError
from fedcarbon.aggregation.messages import Describe
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.deployment import runs
from fedcarbon.deployment.provisioning.kits import SiteKit
from fedcarbon.deployment.site import service
from fedcarbon.deployment.site.history import saved_in
from fedcarbon.deployment.site.home import Home
from fedcarbon.deployment.site.intake import own_panel

# ruff: noqa: F811
SMALL = CLEAR | {"model": {"name": "mlp", "hidden": 4}, "strategy": "scaffold", "horizon": 3, "rounds": 3}


@pytest.fixture(autouse=True)
def without_reports(monkeypatch):
    """The pages and workbooks would take most of these tests' time, and test_runs.py makes them."""
    monkeypatch.setattr("fedcarbon.report.run_page.write", lambda *_: {})
    monkeypatch.setattr("fedcarbon.api.answering.write", lambda *_: None)


def hand_out(link, first, stop):
    """Leaves only these days in each site's file."""
    link.hand_out(stop)
    for home in link.homes.values():
        pd.read_csv(home.data.path).iloc[first:].to_csv(home.data.path, index=False)


def update(link):
    return link.run(CLEAR, name="", earlier="latest")


def start(home, data=None):
    """What the site's service does with its data when it starts."""
    kit = SiteKit(folder=home.folder, host="localhost", port=1, name=home.name, data=home.data)
    with patch.object(Home, "of", lambda _: home):
        service._with_data(kit, data)


def days_held(home, run):
    return saved_in(home.results(run.folder.name), home.name).values.count()


def interrupt(link, route, run, after=0):
    """Stops the server once `after` earlier messages of this route have been answered."""
    seen = []

    def crash(_, message):
        seen.extend([route] * (message.metadata.message_type == route))
        if len(seen) > after:
            raise KeyboardInterrupt

    link.meddle = crash
    with pytest.raises(KeyboardInterrupt):
        run()
    link.meddle = lambda *_: None


@pytest.mark.parametrize(
    "names",
    [
        ["France", "Germany", "Spain"],
        ["Georgia", "CA", "IN", "DE", "TX", "NY", "Ohio", "Utah", "Iowa"],
        ["Georgia", "Armenia", "Plant 7"],
    ],
)
def test_a_site_with_a_bare_file_has_the_holidays_that_a_simulation_gives_it(tmp_path, names):
    together = table(names, steps=30, parts=("All",))
    found = {}
    for name in names:
        together[together["site"] == name][["date", "value"]].to_csv(tmp_path / "own.csv", index=False)
        _, panel = own_panel(name, DataSettings(path=str(tmp_path / "own.csv")), names)
        found[name] = panel.sites[0].country
    assert found == {site.name: site.country for site in sites(together)}
    assert found[names[0]] == {"Germany": "FR", "CA": None, "Armenia": "GE"}[names[1]]


def test_a_run_tells_each_site_its_peers_and_the_site_logs_the_readers_notes(link, caplog):
    link.names = ["Georgia", "Ohio", "Texas"]
    link.homes = {
        node: replace(home, name=name) for (node, home), name in zip(link.homes.items(), link.names, strict=True)
    }
    with caplog.at_level(logging.INFO):
        link.run(NAIVE)
    assert saved_in(link.homes[2].results("first"), "Georgia").country is None
    assert "Not taken as countries" in caplog.text


def test_a_site_that_missed_an_update_goes_on_from_its_last_with_all_that_it_has_read(link):
    home = link.homes[2]
    link.run(NAIVE)
    hand_out(link, 198, 205)
    revised = pd.read_csv(home.data.path).eval("value = value * 1.01")
    revised.to_csv(home.data.path, index=False)
    start(home)
    link.away = {home.name}
    assert list(update(link).info["deployment"]["no_forecast"]) == [home.name]
    link.away = set()
    hand_out(link, 205, 210)
    last = update(link)
    assert [days_held(home, last) for home in link.homes.values()] == [210] * 3
    assert list(saved_in(home.results(last.folder.name), home.name).values[198:205]) == pytest.approx(
        list(revised["value"])
    )
    own = fedcarbon.Run(home.results(last.folder.name)).info
    assert own["review"]["points"] == 3 and "goes on from first" in str(own["data"]["notes"])


def test_a_site_that_missed_a_new_run_keeps_its_history_but_not_a_model_of_another_shape(link):
    link.run(SMALL)
    (link.homes[2].folder / "history.safetensors").unlink()  # a kit of format 1 has none
    link.away = {link.names[0]}
    link.run(SMALL | {"model": {"name": "mlp", "hidden": 6}}, "wider")
    link.away = set()
    hand_out(link, 200, 210)
    last = update(link)
    assert days_held(link.homes[2], last) == 210 and not last.info["deployment"]["no_forecast"]


def test_a_site_passes_over_a_damaged_run_and_keeps_its_history(link, caplog):
    home = link.homes[2]
    link.run(NAIVE)
    hand_out(link, 200, 205)
    (model,) = home.results(update(link).folder.name).glob("model/sites/*")
    model.write_bytes(model.read_bytes()[:-8] + bytes(range(8)))
    hand_out(link, 205, 210)
    assert days_held(home, update(link)) == 210 and f"{model} is damaged" in caplog.text


def test_a_file_with_only_the_new_day_can_be_read_at_a_restart_and_in_an_update(link):
    link.run(NAIVE)
    hand_out(link, 200, 201)
    start(link.homes[2])
    assert days_held(link.homes[2], update(link)) == 201


def test_a_wrong_file_that_was_corrected_leaves_no_trace(link):
    home = link.homes[2]
    link.run(NAIVE)
    before = saved_in(home.results("first"), home.name).values
    pd.read_csv(home.data.path).eval("value = value * 1.5").to_csv(wrong := home.folder / "wrong.csv", index=False)
    start(home, DataSettings(path=str(wrong)))
    hand_out(link, 200, 210)
    assert saved_in(home.results(update(link).folder.name), home.name).values[:200].equals(before)


def test_an_interrupted_update_of_the_latest_resumes_under_its_name(link):
    link.run(SMALL)
    hand_out(link, 200, 203)
    interrupt(link, "evaluate.forecast", lambda: update(link))
    (name,) = runs.unfinished(link.folder / "runs")
    assert update(link).folder.name == name


def test_going_back_to_an_older_run_drops_the_revisions_made_since(link):
    home = link.homes[2]
    link.run(NAIVE)
    pd.read_csv(home.data.path).tail(5).eval("value = value * 1.5").to_csv(home.data.path, index=False)
    update(link)
    hand_out(link, 200, 210)
    link.run(CLEAR, "back", earlier="first")
    first, back = (saved_in(home.results(name), home.name).values for name in ("first", "back"))
    assert back[:200].equals(first) and back.count() == 210


def test_a_scheduled_update_that_cannot_resume_begins_again(link):
    link.run(SMALL)
    hand_out(link, 199, 205)
    home = link.homes[2]  # which finishes the update that is interrupted
    pd.read_csv(home.data.path).assign(value=lambda rows: rows["value"].round()).to_csv(home.data.path, index=False)
    interrupt(link, "evaluate.forecast", lambda: update(link))
    hand_out(link, 205, 210)
    last = update(link)
    assert saved_in(home.results(last.folder.name), home.name).values.iloc[199] % 1 == 0
    assert "resumed" not in str(last.info["notes"]) and not runs.unfinished(link.folder / "runs")
    assert [days_held(home, last) for home in link.homes.values()] == [210] * 3


def test_a_site_that_has_lost_its_round_files_does_not_train_on_without_them(link, caplog):
    interrupt(link, "train.round", lambda: link.run(SMALL), after=6)
    for path in link.homes[2].work.rglob("round-*"):
        path.unlink()
    with pytest.raises(UserError, match=rf"other sites \(with {link.names[0]}\).* to begin again"):
        link.run(SMALL)
    assert "safetensors is missing" in caplog.text


@pytest.mark.parametrize("full", ["sent", "runs"])
def test_a_site_whose_disk_is_full_is_named_as_having_no_forecast(link, monkeypatch, full):
    home, opened = link.homes[2], Path.open

    def open_unless_full(path, mode="r", *rest, **keys):
        if path.is_relative_to(home.folder / full) and "r" not in mode:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))
        return opened(path, mode, *rest, **keys)

    monkeypatch.setattr(Path, "open", open_unless_full)
    assert link.run(NAIVE).info["deployment"]["no_forecast"] == {home.name: "its disk is full; make room there"}
    assert "disk is full" in home.failure.read_text()


def test_what_a_reply_relies_on_is_on_the_disk_before_it_leaves(link, monkeypatch):
    synced, fsync = set(), os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: synced.add(stamp(os.fstat(file))) or fsync(file))

    def stamp(stat):
        return stat.st_ino, stat.st_mtime_ns

    def inspect(name, _):
        (home,) = (home for home in link.homes.values() if home.name == name)
        assert not [path for path in home.work.rglob("*") if stamp(path.stat()) not in synced]

    link.meddle = inspect
    assert link.run(SMALL).info["exchanges"] > 5


def test_only_old_automatic_updates_are_pruned_and_never_the_last_with_every_forecast(link):
    link.keep = 1
    link.homes = {node: replace(home, keep=1) for node, home in link.homes.items()}
    link.run(NAIVE)
    names = [update(link).folder.name for _ in range(2)]
    link.away = {link.names[2]}
    names += [update(link).folder.name for _ in range(2)]
    assert [run.name for run in runs.finished(link.folder / "runs")] == ["first", names[1], names[3]]
    present, away = link.homes[2], link.homes[4]
    assert {path.name for path in present.runs.iterdir()} == {"first", names[3]}
    assert {path.stem for path in present.folder.glob("sent/*")} == {"first", names[3]}
    assert {path.name for path in away.runs.iterdir()} == {"first", names[1]}


def test_unfinished_work_goes_once_three_later_runs_have_begun(link):
    interrupt(link, "evaluate.forecast", lambda: link.run(NAIVE, "dropped"), after=0)
    link.ask(Describe(), replace(TICKET, name="idle"))
    for number in range(3):
        assert "dropped" in runs.unfinished(link.folder / "runs") and any(link.homes[2].work.glob("idle.*"))
        link.run(NAIVE, f"later-{number}")
    assert not runs.unfinished(link.folder / "runs")
    assert [path.stem for path in link.homes[2].work.iterdir()] == ["later-2"]
