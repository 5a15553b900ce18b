"""The extreme learning machine (Huang et al., 2006): a random hidden layer, and ridge regression on it.

The layer follows from the seed, so sites that sum their normal equations get the model that pooled rows would give.
"""

from dataclasses import dataclass

import numpy as np

from fedcarbon.common.seeds import generator
from fedcarbon.features import ridge
from fedcarbon.models.estimators.formulas import Linear, Projected
from fedcarbon.state import Array

_ROWS = 8192  # at a time


@dataclass(frozen=True)
class HiddenLayer:
    matrix: Array  # (inputs, units)
    shift: Array

    @classmethod
    def drawn(cls, inputs: int, units: int, gain: float, seed: int) -> "HiddenLayer":
        """Inputs of size one reach a unit at size `gain`, so a small gain makes the machine nearly linear."""
        random = generator(seed, "elm")
        return cls(random.normal(0, gain / np.sqrt(inputs), (inputs, units)), random.uniform(-1, 1, units))

    def equations(self, x: Array, y: Array) -> Array:
        """H'H with H'y as a last column, where H holds the units and a constant."""
        sums = np.zeros((len(self.shift) + 1, len(self.shift) + 2))
        for start in range(0, len(x), _ROWS):
            units = np.tanh(x[start : start + _ROWS] @ self.matrix + self.shift)
            table = np.column_stack([units, np.ones(len(units)), y[start : start + _ROWS]])
            sums += (table.T @ table)[:-1]
        return sums

    def solve(self, equations: Array, penalty: float) -> Projected:
        """The constant is not penalised."""
        penalties = np.r_[np.full(len(self.shift), penalty), 0]
        *weights, constant = ridge.solve(equations[:, :-1], equations[:, -1], penalties)
        return Projected(self.matrix, self.shift, Linear(np.array(weights), float(constant)), "tanh")
