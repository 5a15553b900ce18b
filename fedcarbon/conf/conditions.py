"""The `conditions.*` settings: troubles that a simulation can put its sites through. Real sites never see these."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt

from fedcarbon.job import Share

Chance = Annotated[float, Field(ge=0, le=1)]


@dataclass(frozen=True)
class Conditions:
    dropout: Chance = 0.0  # that a site is out of reach in an exchange
    stragglers: Chance = 0.0  # that a site finishes only a part of its steps in a round
    history: Share = 1.0  # of its training data that the poorest site keeps; the others are spread up to all of it
    faulty: NonNegativeInt = 0  # sites that spoil every update and statistic
    fault: Literal["noise", "flip", "scale", "nan", "shape"] = "noise"
    fault_size: Annotated[float, Field(gt=0, le=1e12)] = 10.0  # as a multiple of the true values

    def without_exchange(self) -> "Conditions":
        """What is left for sites that wait for nobody and send nothing."""
        return Conditions(history=self.history)
