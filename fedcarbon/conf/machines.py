"""The settings that say where a simulation's work is done."""

from dataclasses import dataclass, field, fields, replace
from typing import Annotated, Self

from pydantic import Field

from fedcarbon.job import Choice
from fedcarbon.training.devices import Device


@dataclass(frozen=True, kw_only=True)
class Machines:
    """The runtime, workers and device. None of them changes a result, apart from a GPU's rounding."""

    runtime: Choice = field(default_factory=lambda: Choice("local"))
    workers: Annotated[int, Field(ge=1, le=1024)] | None = None
    device: Device = "auto"

    def anywhere(self) -> Self:
        """The same settings on the default machines."""
        return replace(self, **vars(Machines()))


MACHINE_KEYS = tuple(field.name for field in fields(Machines))
