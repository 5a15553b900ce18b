"""The files in which a site keeps a run from one message to the next."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from fedcarbon.state import pack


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
    def window(self) -> Path:
        return self.folder / "window.safetensors"

    @property
    def outbox(self) -> Path:
        return self.folder / "outbox"

    @property
    def finished(self) -> Path:
        return self.folder / "finished"


def digest(value: object) -> str:
    text, arrays = pack(value)
    running = hashlib.sha256(text.encode())
    for array in arrays.values():
        running.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
    return running.hexdigest()
