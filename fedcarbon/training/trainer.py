"""The one training loop: AdamW on a flat vector of weights.

It is written out because a strategy must be able to change the gradient and save the optimiser's state, and because
PyTorch's optimisers add a second of imports to every process.
"""

from dataclasses import dataclass

import numpy as np

from fedcarbon.common.seeds import generator
from fedcarbon.state import Array, Arrays
from fedcarbon.strategies.base import GradientCorrection, Trained
from fedcarbon.training.objective import Objective

BETAS = 0.8, 0.99  # short memories, since the weights jump at every aggregation
EPSILON = 1e-8
_NONE = GradientCorrection()


@dataclass(frozen=True)
class LocalTrainer:
    """Trains on `objective` for one round. `seed` and `occasion` together fix its batches."""

    objective: Objective
    optimizers: dict[str, Arrays]  # by track; updated in place
    rate_scale: float
    seed: int
    occasion: tuple[object, ...]
    effort: float = 1.0  # the share of a round's steps that are taken

    @property
    def head(self) -> Array:
        return self.objective.head

    @property
    def signature(self) -> Array:
        return self.objective.signature

    def initial_weights(self) -> Array:
        return self.objective.initial_weights()

    @np.errstate(over="ignore", invalid="ignore")  # the server refuses what diverged, and says so
    def train(self, weights: Array, correction: GradientCorrection = _NONE, track: str = "shared") -> Trained:
        """Adam (Kingma and Ba, 2015) with decoupled weight decay (Loshchilov and Hutter, 2019)."""
        weights = weights.astype(np.float32)
        zeros = np.zeros_like(weights)
        moments = self.optimizers.get(track, {"first": zeros, "second": zeros, "count": np.array(0)})
        first, second, count = moments["first"], moments["second"], int(moments["count"])
        rate = self.rate_scale * self.objective.learning_rate
        losses, total = [], zeros
        batches = list(self.objective.batches(generator(self.seed, *self.occasion)))
        for batch in batches[: max(1, round(self.effort * len(batches)))]:
            loss, gradient = self.objective.gradient(weights, batch)
            losses.append(loss)
            total = total + gradient
            if correction is not _NONE:
                gradient = (gradient + correction.strength * (weights - correction.anchor) + correction.shift).astype(
                    np.float32
                )
            count += 1
            first = BETAS[0] * first + (1 - BETAS[0]) * gradient
            second = BETAS[1] * second + (1 - BETAS[1]) * gradient**2
            step = first / (1 - BETAS[0] ** count) / (np.sqrt(second / (1 - BETAS[1] ** count)) + EPSILON)
            weights = weights * (1 - rate * self.objective.weight_decay) - rate * step
        self.optimizers[track] = {"first": first, "second": second, "count": np.array(count)}
        return Trained(weights, total / len(losses), self.objective.rows, len(losses), float(np.mean(losses)))
