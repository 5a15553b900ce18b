"""The files in which a site keeps a run from one message to the next."""

from dataclasses import dataclass
from pathlib import Path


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
    def rounds(self) -> Path:
        """The names of the round files that the site should have."""
        return self.folder / "rounds.safetensors"

    @property
    def window(self) -> Path:
        return self.folder / "window.safetensors"

    @property
    def outbox(self) -> Path:
        return self.folder / "outbox"

    @property
    def finished(self) -> Path:
        return self.folder / "finished"
