"""Federated averaging with server momentum (Hsu et al., 2019): v <- beta v + mean delta, w <- w + eta v."""

from dataclasses import dataclass

from fedcarbon.state import Arrays
from fedcarbon.strategies.base import Decay, Rate, Strategy, Updates, mean_delta


@dataclass(frozen=True)
class FedAvgM(Strategy):
    needs = "mean"

    server_rate: Rate = 1.0
    momentum: Decay = 0.5

    def aggregate(self, state: Arrays, updates: Updates) -> Arrays:
        velocity = self.momentum * state.get("velocity", 0.0) + mean_delta(updates)
        return {"weights": state["weights"] + self.server_rate * velocity, "velocity": velocity}
