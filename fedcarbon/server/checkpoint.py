"""How far a run has come. Sites are deterministic, so this and their own small round files are enough to resume."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from fedcarbon import state
from fedcarbon.aggregation.federation import Ledger
from fedcarbon.aggregation.messages import Window
from fedcarbon.aggregation.reducers import Result
from fedcarbon.common.disk import sync_tree
from fedcarbon.common.errors import UserError
from fedcarbon.job import Choice, Job
from fedcarbon.privacy.account import PrivacyState
from fedcarbon.state import Arrays, DamagedFile
from fedcarbon.storage import inventory

FREE = ("deadline", "quorum")  # raising these is how an operator gets a stalled run going


class CannotResume(UserError):
    """An interrupted run cannot go on, and has to begin again unless its cause is undone."""


@dataclass
class Checkpoint:
    """The server's whole state between two exchanges."""

    job: Job
    fingerprints: dict[str, str]  # of each participant's data
    task: Any  # its class is the workflow's to know
    ledger: Ledger
    window: Window | None = None  # of a series' backtest
    state: Arrays = field(default_factory=dict)  # the strategy's
    phase: str = ""
    results: dict[str, Result] = field(default_factory=dict)  # of the phase's finished stages
    round: int = 0  # the last that was finished
    scores: dict[str, dict[str, float]] | None = None  # once the backtest is done
    privacy: PrivacyState = field(default_factory=PrivacyState)
    site_files: list[str] = field(default_factory=list)  # of simulated sites, beside it, that a resume needs
    backtest_synced: bool = False

    def begin(self, phase: str) -> None:
        """Moves on to `phase`, unless the run is in it already."""
        if phase != self.phase:
            self.phase, self.results, self.round = phase, {}, 0

    def save(self, path: Path | None) -> None:
        """Writes the checkpoint so that it survives a power cut, and a spare in case that file is damaged later."""
        if not path:
            return
        if self.scores is not None and not self.backtest_synced:
            sync_tree(path.parent)  # the sites' tables of the backtest have no checksums, and are never made again
            self.backtest_synced = True
        self.site_files = inventory.take(path.parent)
        state.save(path, self, durable=True)
        state.save(_spare(path), self)


def load(path: Path) -> Checkpoint:
    """The checkpoint at `path`, or its spare if it is damaged.

    Raises:
        CannotResume: Both are damaged, or a site's file that the run relies on is.
    """
    try:
        try:
            saved = state.load(path, Checkpoint)
        except DamagedFile:
            saved = state.load(_spare(path), Checkpoint)
    except DamagedFile:
        raise _lost(path, path) from None
    present = (path.parent / name for name in {*saved.site_files}.intersection(inventory.take(path.parent)))
    damaged = sorted(file for file in present if file.suffix == ".safetensors" and not state.is_sound(file))
    faulty = [*inventory.lost(path.parent, saved.site_files), *damaged]
    if faulty:
        raise _lost(faulty[0], path)
    return saved


def resume(path: Path, job: Job, fingerprints: Mapping[str, str]) -> Checkpoint:
    """Loads a checkpoint. Raises `CannotResume` if it is damaged, or was made with other settings, sites or data."""
    saved = load(path)
    was, now = (state.unpack(Job, *state.pack(one)) for one in (saved.job, job))
    changed = [
        f"{name} ({_shown(getattr(was, name))})"
        for name in (one.name for one in fields(Job))
        if name not in FREE and getattr(was, name) != getattr(now, name)
    ]
    changed += [f"sites (with {name})" for name in saved.fingerprints if name not in fingerprints]
    changed += [f"sites (without {name})" for name in fingerprints if name not in saved.fingerprints]
    changed += [f"data for {name}" for name, mark in fingerprints.items() if saved.fingerprints.get(name) != mark]
    if changed:
        fix = f"put that back to resume it, or delete {path.parents[1]} to begin again"
        raise CannotResume(f"an interrupted run here had other {changed[0]}; {fix}")
    return saved


def _spare(path: Path) -> Path:
    """It holds the same state, as an older one would forget privacy spent, and sums whose masks have come off."""
    return path.with_name(f"spare-{path.name}")


def _lost(file: Path, checkpoint: Path) -> CannotResume:
    partial = checkpoint.parents[1]
    return CannotResume(
        f"the interrupted run needs {file}, which is missing or damaged; delete {partial} to begin again"
    )


def _shown(setting: object) -> str:
    if isinstance(setting, Choice):
        return " ".join([setting.name, *(f"{key}={value}" for key, value in setting.options.items())])
    return "not set" if setting is None else str(list(setting) if isinstance(setting, tuple) else setting)
