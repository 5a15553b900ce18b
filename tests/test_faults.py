"""Runs on one machine that meet a fault, and must end with the bytes of an unbroken run."""

import errno
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import fedcarbon
from fedcarbon import UserError, state
from fedcarbon.cli.main import main
from fedcarbon.simulation import workers
from fedcarbon.storage.folder import checkpoint_in, partial_of

SETTINGS = {
    "data": {"sites": 3, "days": 200},
    "model": {"hidden": 4, "tree_exchanges": 3, "garch": False},
    "horizon": 3,
    "rounds": 3,
    "workers": 1,
}
NAIVE = SETTINGS | {"model": "naive"}


class Interruption(KeyboardInterrupt):
    pass


def results(folder):
    """All but the records of how the run went."""
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    told = ("run.json", "report.html", "config.yaml", "sent.jsonl", "history.csv")
    return {path.relative_to(folder): path.read_bytes() for path in paths if path.name not in told}


def at(moment, act):
    """A progress callback that acts once."""
    pending = [act]
    return lambda activity, _: pending.pop()() if activity == moment and pending else None


def interrupt(output, moment, command=fedcarbon.run, **settings):
    def stop():
        raise Interruption

    with pytest.raises(Interruption):
        command(output=output, progress=at(moment, stop), **settings)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    found = results(fedcarbon.run(output=tmp_path_factory.mktemp("unbroken"), **SETTINGS).folder)
    assert Path("model/shared.safetensors") in found
    return found


@pytest.fixture
def hired(monkeypatch):
    """The workers of the run that is going on. They are replaced as they die, but keep their place in the list."""
    crew, start = [], workers.started

    @contextmanager
    def started(machines, preload=()):
        with start(machines) as begun:
            crew[:] = begun
            yield begun

    monkeypatch.setattr(workers, "started", started)
    return crew


def test_a_run_interrupted_again_and_again_ends_with_the_same_bytes(tmp_path, unbroken):
    moments = ["backtest fit: features", "backtest fit: round 2", "backtest fit: blend", "backtest"]
    for moment in [*moments, "final fit: calendar", "final fit: round 1", "forecast", "report"]:
        interrupt(tmp_path / "run", moment, **SETTINGS)
        assert not (tmp_path / "run").exists()
    run = fedcarbon.run(output=tmp_path / "run", **SETTINGS)
    assert results(run.folder) == unbroken
    assert len(run.info["losses"]["backtest"]) == SETTINGS["rounds"]
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_a_run_killed_while_writing_resumes_and_leaves_no_scratch(tmp_path, unbroken):
    script = f"""
import os, pathlib, signal, fedcarbon
replace = pathlib.Path.replace
def dying(scratch, path):
    if path.parent.parts[-2:] == ("model", "sites"):
        os.kill(os.getpid(), signal.SIGKILL)
    return replace(scratch, path)
pathlib.Path.replace = dying
fedcarbon.run(output="run", **{SETTINGS!r})
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, timeout=120).returncode == -signal.SIGKILL
    assert list(partial_of(tmp_path / "run").glob("model/sites/.*"))
    assert results(fedcarbon.run(output=tmp_path / "run", **SETTINGS).folder) == unbroken


@pytest.mark.parametrize("name", ["round-0-000002.safetensors", "checkpoint.safetensors"])
def test_a_full_disk_stops_the_run_and_the_same_command_resumes(tmp_path, unbroken, monkeypatch, name):
    write = Path.write_bytes

    def fill(path, content):
        if filled and name in path.name:
            write(path, content[:10])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, content)

    filled = []
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "write_bytes", fill)
        fedcarbon.run(
            output=tmp_path / "run", progress=at("backtest fit: round 1", lambda: filled.append(1)), **SETTINGS
        )
    assert results(fedcarbon.run(output=tmp_path / "run", **SETTINGS).folder) == unbroken


def test_a_full_disk_is_one_line_that_says_how_to_go_on(tmp_path, monkeypatch, capsys):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(state, "save", full)
    assert main(["run", "model=naive", "data.sites=2", "workers=1", f"output={tmp_path / 'run'}"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "No space" in line and "resume" in line


def test_a_killed_worker_costs_its_sites_nothing(tmp_path, unbroken, hired):
    # Only one site is asked for the first weights, so the others learn of the loss an exchange later.
    kill = at("backtest fit: rounds", lambda: [worker.process.kill() for worker in hired])
    run = fedcarbon.run(output=tmp_path / "run", progress=kill, **SETTINGS | {"workers": 2})
    assert results(run.folder) == unbroken


def test_a_worker_that_hangs_misses_the_deadline_and_its_sites_rejoin(tmp_path, hired):
    def hurried(method, argument, timeout):
        """Only the call that hangs is short of time, so that a slow machine misses no other deadline."""
        del hired[0].call
        return hired[0].call(method, argument, timeout / 200)

    def hang():
        hired[0].process.send_signal(signal.SIGSTOP)
        hired[0].call = hurried

    run = fedcarbon.run(output=tmp_path / "run", progress=at("backtest", hang), deadline=100, **NAIVE | {"workers": 2})
    assert any("missed the deadline" in note for note in run.info["notes"])
    assert run.backtest["site"].nunique() == run.forecast["site"].nunique() == 3


def test_ctrl_c_ends_the_command_and_its_workers_without_a_traceback(tmp_path):
    arguments = ["run", "model=naive", "data.sites=2", "workers=2", "output=run"]
    script = f"""
import signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs inherit it ignored
from fedcarbon.cli.main import main
from fedcarbon.api.record import Recorder
Recorder.finish = lambda *_: time.sleep(60)
raise SystemExit(main({arguments!r}))
"""
    options = {"cwd": tmp_path, "stderr": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen([sys.executable, "-c", script], **options) as process:
        while process.poll() is None and not checkpoint_in(partial_of(tmp_path / "run")).exists():
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGINT)
        _, errors = process.communicate(timeout=30)  # which returns only once the workers have let go of the pipe
    assert (process.returncode, errors) == (130, b"")
    assert checkpoint_in(partial_of(tmp_path / "run")).exists()


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"seed": 1}, "other seed"),
        ({"model": "seasonal_naive"}, "other model"),
        ({"data": {"sites": 3, "days": 201}}, "other data for"),
        ({"data": {"sites": 2, "days": 200}}, r"other sites \(with "),
        ({"data": {"sites": 4, "days": 200}}, r"other sites \(without "),
    ],
)
def test_resuming_with_other_data_or_settings_is_refused_with_the_reason(tmp_path, change, reason):
    interrupt(tmp_path / "run", "forecast", **NAIVE)
    with pytest.raises(UserError, match=reason):
        fedcarbon.run(output=tmp_path / "run", **NAIVE | change)
    assert checkpoint_in(partial_of(tmp_path / "run")).exists()


def test_an_interrupted_run_is_not_resumed_as_an_update(tmp_path):
    first = fedcarbon.run(output=tmp_path / "first", **NAIVE)
    interrupt(tmp_path / "second", "forecast", **NAIVE)
    with pytest.raises(UserError, match="interrupted `run`"):
        fedcarbon.update(first, output=tmp_path / "second", workers=1)


def test_a_longer_deadline_finds_the_interrupted_run_in_the_default_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    interrupt(None, "forecast", **NAIVE)
    run = fedcarbon.run(deadline=7200, quorum=0.3, **NAIVE)
    assert any("resumed" in note for note in run.info["notes"])


@pytest.mark.parametrize("count", [1, 2])
def test_a_library_that_cannot_be_loaded_is_one_line(tmp_path, monkeypatch, capfd, count):
    (tmp_path / "unloadable.py").write_text("raise ValueError('libomp.dylib could not be loaded\\nLikely causes:')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("fedcarbon.models.baselines.Naive.imports", ("unloadable",))
    assert main(["run", "model=naive", "data.sites=2", f"workers={count}", f"output={tmp_path / 'run'}"]) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert "libomp.dylib could not be loaded" in line and "brew install libomp" in line
