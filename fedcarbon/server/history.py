"""The record of a run's rounds: losses, bytes and time."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING

from fedcarbon.common.progress import Progress
from fedcarbon.state import Array

if TYPE_CHECKING:
    import pandas as pd

Columns = dict[str, list[float]]


@dataclass(frozen=True)
class Round:
    """One round of training. Round 0 stands for the weights that a phase starts from. What is unknown is NaN.

    Attributes:
        phase: `backtest`, or `final` for the fit on all the data.
        round: Its number within the phase.
        sites: How many were asked to train.
        train_loss: The mean over the sites' steps.
        validation_loss: Of the weights that the sites would forecast with after this round.
        validation_rows: The origins, over all sites, that this loss is the mean of.
        bytes_down, bytes_up: The messages to and from the sites for this round's training.
        bytes_validation: Both ways, for this round's validation loss.
        seconds: That this round took on this machine.
        simulated_seconds: That its training took on the simulated clock.
        weights: The shared weights after this round, as a flat vector. They are not kept in the history.
    """

    phase: str
    round: int
    sites: int = 0
    train_loss: float = math.nan
    validation_loss: float = math.nan
    validation_rows: float = math.nan
    bytes_down: float = 0
    bytes_up: float = 0
    bytes_validation: float = 0
    seconds: float = 0.0
    simulated_seconds: float = 0.0
    weights: Array | None = field(default=None, repr=False)

    def numbers(self) -> dict[str, float]:
        """Its row of the history."""
        return {name: getattr(self, name) for name in COLUMNS}


COLUMNS = tuple(one.name for one in fields(Round) if one.name not in ("phase", "weights"))
_COUNTS = ("round", "sites", "validation_rows", "bytes_down", "bytes_up", "bytes_validation")
OnRound = Callable[[Round], object]  # returning `True` ends the phase's training


@dataclass(frozen=True)
class RoundProgress:
    """A progress function that also wants each `Round`, which the server then hands to all its `listeners`."""

    progress: Progress
    listeners: tuple[OnRound, ...]

    def __call__(self, activity: str, done: float) -> None:
        self.progress(activity, done)

    def after(self, done: Round) -> bool:
        """Tells the listeners. Returns whether one of them wants training to stop."""
        answers = [listener(done) for listener in self.listeners]
        return any(answer is not None and answer == True for answer in answers)  # noqa: E712 - NumPy's True counts too


def table(history: Mapping[str, Columns]) -> "pd.DataFrame":
    """A row for each phase and round."""
    import pandas as pd

    rows = [(phase, *row) for phase, own in history.items() for row in zip(*map(own.get, COLUMNS), strict=True)]
    return pd.DataFrame(rows, columns=["phase", *COLUMNS]).astype(dict.fromkeys(_COUNTS, "Int64"))


def write(history: Mapping[str, Columns], folder: Path) -> None:
    """Writes `history.csv`, if there were any rounds."""
    if history:
        table(history).to_csv(folder / "history.csv", index=False, lineterminator="\n")
