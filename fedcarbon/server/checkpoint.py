"""How far a run has come. Sites are deterministic, so this and their own small round files are enough to resume."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from fedcarbon import state
from fedcarbon.aggregation.federation import Ledger
from fedcarbon.aggregation.messages import Window
from fedcarbon.aggregation.reducers import Result
from fedcarbon.common.errors import UserError
from fedcarbon.job import Job
from fedcarbon.privacy.account import PrivacyState
from fedcarbon.state import Arrays

FREE = ("deadline", "quorum")  # raising these is how an operator gets a stalled run going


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

    def begin(self, phase: str) -> None:
        if phase != self.phase:
            self.phase, self.results, self.round = phase, {}, 0

    def save(self, path: Path | None) -> None:
        if path:
            state.save(path, self)


def resume(path: Path, job: Job, fingerprints: Mapping[str, str]) -> Checkpoint:
    """Loads a checkpoint. Raises `UserError` if it was made with other settings, sites or data."""
    saved = state.load(path, Checkpoint)
    was, now = (state.unpack(Job, *state.pack(one)) for one in (saved.job, job))
    changed = [f.name for f in fields(Job) if f.name not in FREE and getattr(was, f.name) != getattr(now, f.name)]
    changed += [f"sites (with {name})" for name in saved.fingerprints if name not in fingerprints]
    changed += [f"sites (without {name})" for name in fingerprints if name not in saved.fingerprints]
    changed += [f"data for {name}" for name, mark in fingerprints.items() if saved.fingerprints.get(name) != mark]
    if changed:
        fix = f"repeat its command to resume it, or delete {path.parents[1]}"
        raise UserError(f"an interrupted run here had other {changed[0]}; {fix}")
    return saved
