"""The median of each weight over the sites (Yin et al., 2018). It bears faults at fewer than half of them."""

from dataclasses import dataclass

import numpy as np

from fedcarbon.state import Arrays
from fedcarbon.strategies.base import Strategy, Updates, stacked


@dataclass(frozen=True)
class Median(Strategy):
    needs = "deltas"
    robust = True

    def aggregate(self, state: Arrays, updates: Updates) -> Arrays:
        return {"weights": state["weights"] + np.median(stacked(updates), axis=0)}
