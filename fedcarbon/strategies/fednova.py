"""FedNova (Wang et al., 2020): w <- w + (sum_k p_k tau_k) sum_k p_k delta_k / tau_k, for tau_k local steps.

Plain averaging favours the sites that take more steps. The paper divides each delta by the total weight that the
local solver gives its gradients. Our solver is AdamW, whose bias-corrected steps each have a weight of one however
long it has run, so that total is the number of steps, as it is for plain SGD.
"""

from dataclasses import dataclass

import numpy as np

from fedcarbon.state import Arrays
from fedcarbon.strategies.base import Strategy, Updates, shares, weighted_sum


@dataclass(frozen=True)
class FedNova(Strategy):
    def aggregate(self, state: Arrays, updates: Updates) -> Arrays:
        steps = np.array([update.steps for update in updates.values()], dtype=np.float64)
        effective = (shares(updates) * steps).sum()
        return {"weights": state["weights"] + effective * weighted_sum(shares(updates) / steps, updates)}
