"""The contract of a tuner: it proposes points, and is told their losses."""

import math
from collections.abc import Generator
from dataclasses import dataclass
from typing import Annotated, Protocol

import numpy as np
from pydantic import Field

from fedcarbon.state import Array
from fedcarbon.tuning.space import Space

# It yields a batch of points (points, dimensions) in the unit cube, and is sent their losses: infinite for a failure.
Proposals = Generator[Array, Array, None]
Population = Annotated[int, Field(ge=4, le=1000)] | None


@dataclass(frozen=True)
class Problem:
    space: Space
    start: Array  # the point nearest the defaults, with which a tuner that learns begins
    trials: int

    def population(self, given: int | None) -> int:
        """The size of a population: `given`, or else about the number of generations that there will be."""
        return given or max(4, round(math.sqrt(self.trials)))

    def scatter(self, count: int, random: np.random.Generator) -> Array:
        """(count, dimensions) in the unit cube: the start, and then uniformly random points."""
        return np.vstack([self.start, random.random((count - 1, len(self.start)))])


class Tuner(Protocol):
    def propose(self, problem: Problem, random: np.random.Generator) -> Proposals: ...
