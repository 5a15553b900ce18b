"""FedNova (Wang et al., 2020): w <- w + (sum_k p_k a_k) sum_k p_k delta_k / a_k.

Plain averaging favours the sites that take more steps. a_k is the total weight that a site's optimiser gives its
gradients: the number of steps under plain SGD, and more with momentum. AdamW's bias-corrected steps each have a weight
of one however long it has run, so there too it is their number.
"""

from dataclasses import dataclass

import numpy as np

from fedcarbon.state import Arrays
from fedcarbon.strategies.base import Strategy, Trainer, Update, Updates, shares, weighted_sum


@dataclass(frozen=True)
class FedNova(Strategy):
    def shapes(self, state: Arrays) -> dict[str, tuple[int, ...] | None]:
        return super().shapes(state) | {"work": ()}

    def train(self, broadcast: Arrays, memory: Arrays, trainer: Trainer) -> tuple[Update, Arrays]:
        trained = trainer.train(broadcast["weights"])
        return trained.update(delta=trained.weights - broadcast["weights"], work=np.array(trained.work)), memory

    def aggregate(self, state: Arrays, updates: Updates) -> Arrays:
        # It cannot truly be below the number of steps.
        work = np.array([max(float(one.arrays.get("work", 0)), one.steps) for one in updates.values()])
        effective = (shares(updates) * work).sum()
        return {"weights": state["weights"] + effective * weighted_sum(shares(updates) / work, updates)}
