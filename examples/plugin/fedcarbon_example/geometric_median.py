"""The update with the least summed distance to the sites' updates, by Weiszfeld's method (Pillutla et al., 2022)."""

from dataclasses import dataclass

import numpy as np
from pydantic import PositiveInt

from fedcarbon.state import Arrays
from fedcarbon.strategies.base import Strategy, Updates, stacked


@dataclass(frozen=True)
class GeometricMedian(Strategy):
    iterations: PositiveInt = 20  # fields become settings: strategy.iterations=50

    def aggregate(self, state: Arrays, updates: Updates) -> Arrays:
        deltas = stacked(updates)
        centre = np.median(deltas, axis=0)
        for _ in range(self.iterations):
            centre = np.average(deltas, axis=0, weights=1 / np.linalg.norm(deltas - centre, axis=1).clip(1e-9))
        return {"weights": state["weights"] + centre}
