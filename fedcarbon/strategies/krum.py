"""Krum and multi-Krum (Blanchard et al., 2017), for n >= 2f + 3.

An update's score is the sum of its squared distances to its n - f - 2 nearest neighbours. The lowest scores win.
"""

from dataclasses import dataclass

import numpy as np
from pydantic import PositiveInt

from fedcarbon.state import Array, Arrays
from fedcarbon.strategies.base import Updates, squared_distances, stacked
from fedcarbon.strategies.tolerance import Tolerant


@dataclass(frozen=True)
class Krum(Tolerant):
    per_fault, spare = 2, 3

    keep: PositiveInt | None = 1  # how many updates to average; at most n - f, which is what `None` stands for

    def aggregate(self, state: Arrays, updates: Updates) -> Arrays:
        deltas, faulty = stacked(updates), self.tolerated(len(updates))
        chosen = ranking(squared_distances(deltas), faulty)[: len(deltas) - faulty][: self.keep]
        return {"weights": state["weights"] + deltas[chosen].mean(axis=0)}


def ranking(distances: Array, faulty: int) -> Array:
    """The updates' positions by rising Krum score, from their squared `distances`. The more central wins a tie."""
    neighbours = max(len(distances) - faulty - 2, 1)
    scores = np.sort(distances, axis=1)[:, 1 : neighbours + 1].sum(axis=1)
    return np.lexsort((distances.sum(axis=1), scores))
