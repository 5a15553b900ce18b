"""The files in which a site keeps a run from one message to the next."""

from dataclasses import dataclass
from pathlib import Path

from fedcarbon import state
from fedcarbon.storage import inventory


@dataclass(frozen=True)
class Workspace:
    folder: Path

    @property
    def run(self) -> Path:
        """The run's folder as the participant builds it."""
        return self.folder / "run"

    @property
    def intake(self) -> Path:
        return self.folder / "intake.safetensors"

    @property
    def state(self) -> Path:
        return self.folder / "state.safetensors"

    @property
    def inventory(self) -> Path:
        return self.folder / "inventory.safetensors"

    @property
    def window(self) -> Path:
        return self.folder / "window.safetensors"

    @property
    def outbox(self) -> Path:
        return self.folder / "outbox"

    @property
    def finished(self) -> Path:
        return self.folder / "finished"

    def take_inventory(self) -> None:
        """Records the files that the site has now. They must be on the disk already."""
        found = inventory.take(self.folder)
        if found != self._listed():
            state.save(self.inventory, found, durable=True)

    def check_inventory(self) -> None:
        """Raises `DamagedFile` if a file has been lost. Training on without it would quietly give another model."""
        lost = inventory.lost(self.folder, self._listed())
        if lost:
            raise state.DamagedFile(f"{lost[0]} is missing, so this site can take no more part in the run")

    def _listed(self) -> list[str]:
        return state.load(self.inventory, list[str]) if self.inventory.exists() else []
