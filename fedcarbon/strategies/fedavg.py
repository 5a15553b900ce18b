"""Federated averaging (McMahan et al., 2017): w <- w + sum_k (n_k / n) delta_k."""

from dataclasses import dataclass

from fedcarbon.state import Arrays
from fedcarbon.strategies.base import Strategy, Updates, mean_delta


@dataclass(frozen=True)
class FedAvg(Strategy):
    needs = "mean"

    def aggregate(self, state: Arrays, updates: Updates) -> Arrays:
        return {"weights": state["weights"] + mean_delta(updates)}
