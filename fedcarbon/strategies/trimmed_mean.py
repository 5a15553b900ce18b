"""The mean of each weight without its f largest and f smallest values (Yin et al., 2018), for n >= 2f + 1."""

from dataclasses import dataclass

import numpy as np

from fedcarbon.state import Arrays
from fedcarbon.strategies.base import Updates, stacked
from fedcarbon.strategies.tolerance import Tolerant


@dataclass(frozen=True)
class TrimmedMean(Tolerant):
    per_fault, spare = 2, 1

    def aggregate(self, state: Arrays, updates: Updates) -> Arrays:
        cut = self.tolerated(len(updates))
        kept = np.sort(stacked(updates), axis=0)[cut : len(updates) - cut]
        return {"weights": state["weights"] + kept.mean(axis=0)}
