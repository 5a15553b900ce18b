"""What is saved survives a power cut, or is found to be damaged."""

import os
import shutil
from pathlib import Path

import pytest
from test_faults import NAIVE, SETTINGS, interrupt, results

import fedcarbon
from fedcarbon import UserError
from fedcarbon.storage import inventory
from fedcarbon.storage.folder import checkpoint_in, partial_of

SMALL = SETTINGS | {"model": {"name": "mlp", "hidden": 4}, "strategy": "scaffold"}


def zero_half(path):
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return results(fedcarbon.run(output=tmp_path_factory.mktemp("unbroken"), **SMALL).folder)


@pytest.fixture
def synced(monkeypatch):
    """The content that each file had when it was last synced, by inode."""
    found, fsync = {}, os.fsync

    def record(descriptor):
        path = Path(f"/proc/self/fd/{descriptor}")
        found[path.stat().st_ino] = path.read_bytes() if path.is_file() else None
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", record)
    return found


def unsynced(folder, synced):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return [path for path in files if synced.get(path.stat().st_ino) != path.read_bytes()]


def test_a_finished_run_is_wholly_on_the_disk(tmp_path, synced):
    run = fedcarbon.run(output=tmp_path / "run", **NAIVE)
    assert not unsynced(run.folder, synced)
    assert {path.stat().st_ino for path in (tmp_path, run.folder, run.folder / "model" / "sites")} <= synced.keys()


def test_a_power_cut_after_the_backtest_changes_nothing(tmp_path, synced, unbroken):
    interrupt(tmp_path / "run", "final fit: rounds", **SMALL)
    for path in unsynced(partial_of(tmp_path / "run"), synced):
        path.write_bytes(b"")
    assert results(fedcarbon.run(output=tmp_path / "run", **SMALL).folder) == unbroken


def test_a_damaged_checkpoint_falls_back_on_its_spare(tmp_path, unbroken):
    interrupt(tmp_path / "run", "backtest fit: round 2", **SMALL)
    zero_half(checkpoint_in(partial_of(tmp_path / "run")))
    run = fedcarbon.run(output=tmp_path / "run", **SMALL)
    assert results(run.folder) == unbroken and "resumed" in str(run.info["notes"])


@pytest.mark.parametrize(
    ("moment", "pattern", "damage"),
    [
        ("backtest fit: round 2", "*/round-*", Path.unlink),
        ("backtest fit: round 2", "*/round-0-000002*", zero_half),
        ("final fit: rounds", "*/round-0-000003*", Path.unlink),
        ("forecast", "*/backtest.csv", Path.unlink),
        ("forecast", "*checkpoint*", zero_half),
    ],
)
def test_a_resume_that_lacks_a_file_is_refused_with_advice_that_works(tmp_path, unbroken, moment, pattern, damage):
    interrupt(tmp_path / "run", moment, **SMALL)
    partial = partial_of(tmp_path / "run")
    for path in list(partial.glob(f".work/{pattern}")):
        damage(path)
    with pytest.raises(UserError, match=f"missing or damaged; delete {partial} to begin again"):
        fedcarbon.run(output=tmp_path / "run", **SMALL)
    shutil.rmtree(partial)
    assert results(fedcarbon.run(output=tmp_path / "run", **SMALL).folder) == unbroken


def test_a_file_may_be_gone_only_if_a_newer_of_its_kind_has_come(tmp_path):
    def lost_with(*names):
        shutil.rmtree(site, ignore_errors=True)
        site.mkdir()
        for name in names:
            (site / f"{name}.csv").touch()
        return [path.stem for path in inventory.lost(tmp_path, listed)]

    site, listed = tmp_path / "site-1", [f"site-1/{name}.csv" for name in ("backtest", "round-1", "round-2")]
    assert lost_with("backtest", "round-2", "round-3") == []
    assert lost_with("backtest", "round-3") == ["round-1", "round-2"]
    assert lost_with("forecast", "round-1", "round-2") == ["backtest"]


@pytest.mark.parametrize("pattern", ["model/shared*", "model/sites/*", "sites/*/history*"])
def test_a_damaged_model_or_history_gives_no_forecast(tmp_path, pattern):
    run = fedcarbon.run(output=tmp_path / "run", **SMALL)
    zero_half(path := next(run.folder.glob(pattern)))
    with pytest.raises(UserError, match=f"{path.name} is missing or damaged"):
        fedcarbon.forecast(run, output=tmp_path / "again")


def test_a_run_is_built_and_resumed_inside_an_output_whose_parent_is_read_only(tmp_path, monkeypatch):
    (volume := tmp_path / "volume").mkdir()
    access = os.access
    monkeypatch.setattr(os, "access", lambda path, mode: path != tmp_path and access(path, mode))  # root too
    interrupt(volume, "forecast", **NAIVE)
    assert list(tmp_path.iterdir()) == [volume]
    run = fedcarbon.run(output=volume, **NAIVE)
    assert "resumed" in str(run.info["notes"]) and not list(volume.glob(".*"))
    assert fedcarbon.run(output=volume, **NAIVE).forecast.equals(run.forecast)
