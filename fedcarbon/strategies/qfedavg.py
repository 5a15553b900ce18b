"""q-FedAvg (Li et al., 2020), which gives more say to the sites that the model serves worst.

    w <- w + sum_k F_k^q L delta_k / sum_k (q F_k^(q-1) |L delta_k|^2 + L F_k^q)

As in Flower, F_k is the site's mean training loss over the round, which saves a pass over its data.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from fedcarbon.state import Arrays
from fedcarbon.strategies.base import Rate, Strategy, Updates, stacked, weighted_sum

SMALLEST_LOSS = 1e-10


@dataclass(frozen=True)
class QFedAvg(Strategy):
    q: Annotated[float, Field(ge=0, le=20)] = 1.0
    # L. The paper takes 1 / the rate of local SGD; AdamW's steps are far longer than its rate times the gradient.
    lipschitz: Rate = 0.1

    def aggregate(self, state: Arrays, updates: Updates) -> Arrays:
        losses = np.array([update.loss for update in updates.values()]) + SMALLEST_LOSS
        say = (losses / losses.max()) ** self.q  # a common factor cancels, and this one cannot overflow
        curvature = say * (1 + self.q * self.lipschitz * (stacked(updates) ** 2).sum(axis=1) / losses)
        return {"weights": state["weights"] + weighted_sum(say / curvature.sum(), updates)}
