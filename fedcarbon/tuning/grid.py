"""Grid search: every combination of the options, and of evenly spaced levels of the ranges."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Annotated

import numpy as np
from pydantic import Field

from fedcarbon.tuning.base import Problem, Proposals


@dataclass(frozen=True)
class Grid:
    """Tries every point of a grid, or a random sample of them if there are more than trials."""

    levels: Annotated[int, Field(ge=2, le=1000)] | None = None  # of each range; by default as many as fit, from three

    def propose(self, problem: Problem, random: np.random.Generator) -> Proposals:
        def size(count: int) -> int:
            return math.prod(len(dimension.levels(count)) for dimension in problem.space.values())

        count = self.levels or 3
        while not self.levels and size(count) < size(count + 1) < problem.trials:
            count += 1
        axes = [
            [dimension.position(level) for level in dimension.levels(count)] for dimension in problem.space.values()
        ]
        if size(count) <= 10 * problem.trials:
            points = np.array(list(product(*axes)))
            yield points if len(points) < problem.trials else random.permutation(points)
        else:
            yield np.column_stack([random.choice(np.array(axis), 3 * problem.trials) for axis in axes])
