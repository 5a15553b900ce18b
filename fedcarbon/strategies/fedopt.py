"""Adaptive server optimisers (Reddi et al., 2021, algorithm 2), which differ only in how they track v.

    m <- beta_1 m + (1 - beta_1) d,    w <- w + eta m / (sqrt(v) + tau),    for the mean delta d

As in the paper there is no bias correction; as in Flower, v starts at zero. Sites lower their learning rate towards
the last round, and a `tau` near the size of a delta lets the server's steps shrink with theirs.
"""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from fedcarbon.state import Array, Arrays
from fedcarbon.strategies.base import Decay, Rate, Strategy, Updates, mean_delta


@dataclass(frozen=True)
class FedOpt(Strategy):
    needs = "mean"

    server_rate: Rate = 0.02
    beta_1: Decay = 0.5
    tau: Rate = 0.01

    @abstractmethod
    def second_moment(self, last: Array, squared: Array) -> Array:
        """The next v, from the last and the squared mean delta."""

    def aggregate(self, state: Arrays, updates: Updates) -> Arrays:
        delta = mean_delta(updates)
        first = self.beta_1 * state.get("first", 0.0) + (1 - self.beta_1) * delta
        second = self.second_moment(state.get("second", np.zeros_like(delta)), delta**2)
        weights = state["weights"] + self.server_rate * first / (np.sqrt(second) + self.tau)
        return {"weights": weights, "first": first, "second": second}
