"""What a participant carries from one round to the next.

It is the only state that cannot be worked out again from the data and the server's results, so it is written after
every round. The one before is kept too, as the server may ask for a round again when it resumes.
"""

from dataclasses import dataclass, field
from pathlib import Path

from fedcarbon import state
from fedcarbon.state import Arrays

_PHASES = ("backtest", "final")


@dataclass
class RoundState:
    memory: Arrays  # the strategy's
    phase: str = ""
    optimizers: dict[str, Arrays] = field(default_factory=dict)


@dataclass(frozen=True)
class RoundStates:
    """A participant's round files in `folder`. `inherited` is the strategy's memory from a saved run.

    The files are not synced here, which would slow a simulation. A run that resumes first checks those it needs.
    """

    folder: Path
    inherited: Arrays

    def before(self, phase: str, number: int) -> RoundState:
        """The state from which round `number` of `phase` starts. The optimisers start afresh in each phase."""
        earlier = self._earlier(phase, number)
        kept = state.load(earlier[-1], RoundState) if earlier else RoundState(self.inherited)
        return kept if kept.phase == phase else RoundState(kept.memory, phase)

    def keep(self, kept: RoundState, number: int) -> None:
        """Saves the state after round `number`, and deletes all other files but the one before.

        Files of later rounds go too: they are from before an interruption, and no longer follow from this one.
        """
        latest = self._path(kept.phase, number)
        state.save(latest, kept)
        for path in {*self.folder.glob("round-*")} - {latest, *self._earlier(kept.phase, number)[-1:]}:
            path.unlink(missing_ok=True)

    def _path(self, phase: str, number: int) -> Path:
        return self.folder / f"round-{_PHASES.index(phase)}-{number:06}.safetensors"

    def _earlier(self, phase: str, number: int) -> list[Path]:
        return sorted(path for path in self.folder.glob("round-*") if path < self._path(phase, number))
