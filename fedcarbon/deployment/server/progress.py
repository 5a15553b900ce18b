"""How the last run stands, in a file that the ServerApp writes and the operator's commands read."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fedcarbon import state


@dataclass(frozen=True)
class Standing:
    """A run's progress.

    Attributes:
        run: Flower's number for it.
        done: The share of the `activity` that is done.
        failure: Why it ended, if it failed.
    """

    run: int
    name: str = ""
    activity: str = "starting"
    done: float = 0.0
    failure: str = ""

    def write(self, kit: Path) -> None:
        state.save(_path(kit), self)

    @classmethod
    def last(cls, kit: Path) -> "Standing":
        """The progress of the run that began last in the server's folder `kit`."""
        with suppress(state.DamagedFile):
            return state.load(_path(kit), cls)
        return cls(0)

    @classmethod
    def read(cls, kit: Path, run: int) -> "Standing":
        """The progress of the run with Flower's number `run`, which may not have begun yet."""
        found = cls.last(kit)
        return found if found.run == run else cls(run)


def _path(kit: Path) -> Path:
    return kit / "state" / "progress.safetensors"
