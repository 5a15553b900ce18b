"""Bulyan (El Mhamdi et al., 2018), for n >= 4f + 3.

Krum picks n - 2f updates, one at a time. Each weight is then the mean of their n - 4f values nearest the median.
"""

from dataclasses import dataclass

import numpy as np

from fedcarbon.state import Arrays
from fedcarbon.strategies.base import Updates, squared_distances, stacked
from fedcarbon.strategies.krum import ranking
from fedcarbon.strategies.tolerance import Tolerant


@dataclass(frozen=True)
class Bulyan(Tolerant):
    per_fault, spare = 4, 3

    def aggregate(self, state: Arrays, updates: Updates) -> Arrays:
        deltas, faulty = stacked(updates), self.tolerated(len(updates))
        distances, left = squared_distances(deltas), list(range(len(deltas)))
        while len(left) > 2 * faulty:
            del left[ranking(distances[np.ix_(left, left)], faulty)[0]]
        chosen = np.delete(deltas, left, axis=0)
        nearest = np.abs(chosen - np.median(chosen, axis=0)).argsort(axis=0, kind="stable")[: len(deltas) - 4 * faulty]
        return {"weights": state["weights"] + np.take_along_axis(chosen, nearest, axis=0).mean(axis=0)}
