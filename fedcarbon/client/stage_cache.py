"""Stages whose outcome is on disk already, because another run had the very same inputs."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fedcarbon import state
from fedcarbon.state import Arrays, digest


@dataclass(frozen=True)
class StageOutput:
    statistics: Arrays  # for the server
    learner: Any  # its state after the stage


def cached(folder: Path, inputs: object, work: Callable[[], StageOutput]) -> StageOutput:
    """Does `work`, or loads its output. The file is named after `inputs`, which must be all that it depends on."""
    path = folder / f"{digest(inputs)}.safetensors"
    with suppress(state.DamagedFile):  # it is not there yet, or a power cut has spoilt it
        return state.load(path, StageOutput)
    output = work()
    state.save(path, output)
    return output
