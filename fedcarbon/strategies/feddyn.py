"""FedDyn (Acar et al., 2021). Site k minimises F_k(v) - <g_k, v> + alpha/2 |v - w|^2, and then

    g_k <- g_k - alpha delta_k,    w <- w + mean delta - sum_k g_k / (m alpha)

All sites count alike. m is the number of sites that have trained so far, where the paper has that of all sites.
"""

from dataclasses import dataclass

import numpy as np

from fedcarbon.state import Arrays
from fedcarbon.strategies.base import GradientCorrection, Rate, Strategy, Trainer, Update, Updates, by_site, stacked


@dataclass(frozen=True)
class FedDyn(Strategy):
    alpha: Rate = 0.1

    def train(self, broadcast: Arrays, memory: Arrays, trainer: Trainer) -> tuple[Update, Arrays]:
        shared, gradient = broadcast["weights"], memory.get("gradient", 0.0)
        trained = trainer.train(shared, GradientCorrection(shared, self.alpha, -gradient))
        delta = trained.weights - shared
        return trained.update(delta=delta), {"gradient": gradient - self.alpha * delta}

    def aggregate(self, state: Arrays, updates: Updates) -> Arrays:
        deltas = stacked(updates)
        state = state | {f"seen/{name}": np.array(1) for name in updates}
        total = state.get("total", 0.0) + deltas.sum(axis=0)  # of all deltas so far, which is -sum_k g_k / alpha
        weights = state["weights"] + deltas.mean(axis=0) + total / len(by_site(state, "seen"))
        return state | {"weights": weights, "total": total}
