"""Stages whose outcome is on disk already, because another run had the very same inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fedcarbon import state
from fedcarbon.common.digests import digest
from fedcarbon.state import Arrays


@dataclass(frozen=True)
class Prepared:
    statistics: Arrays  # for the server
    learner: Any  # its state after the stage


def recalled(folder: Path, inputs: object, work: Callable[[], Prepared]) -> Prepared:
    """The file is named after all that `work` depends on, so it cannot be stale."""
    path = folder / f"{digest(inputs)}.safetensors"
    if path.exists():
        return state.load(path, Prepared)
    state.save(path, done := work())
    return done
