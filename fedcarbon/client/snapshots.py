"""What a participant had at the rounds that were validated, so that it can go back to the best one."""

from dataclasses import dataclass
from pathlib import Path

from fedcarbon import state
from fedcarbon.state import Array, Arrays


@dataclass(frozen=True)
class Snapshot:
    """A participant after `round` rounds. `weights` are there only if it chooses its best round by itself."""

    round: int
    loss: float
    memory: Arrays
    weights: Array | None = None


@dataclass(frozen=True)
class Snapshots:
    """The files of one `phase`. They are at most two: the best before the latest round, and the latest."""

    folder: Path
    phase: str

    def until(self, number: int) -> list[Snapshot]:
        """Those of the rounds up to `number`, in order."""
        return [state.load(path, Snapshot) for at, path in self._paths().items() if at <= number]

    def add(self, snapshot: Snapshot, best: int) -> None:
        """Saves it, unless it holds nothing. Of the earlier ones, only the last up to the round `best` stays."""
        paths = self._paths()
        needed = [at for at in paths if at <= best and at < snapshot.round][-1:]
        if snapshot.memory or snapshot.weights is not None:
            state.save(self.folder / f"{self.phase}-{snapshot.round:06}.safetensors", snapshot)
        for at in paths.keys() - {*needed, snapshot.round}:
            paths[at].unlink()

    def _paths(self) -> dict[int, Path]:
        return {int(path.stem.rpartition("-")[2]): path for path in sorted(self.folder.glob(f"{self.phase}-*"))}
