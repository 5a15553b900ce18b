"""The one training loop."""

from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from fedcarbon.common.seeds import generator
from fedcarbon.job import ClientSettings
from fedcarbon.state import Array, Arrays
from fedcarbon.strategies.base import GradientCorrection, Trained
from fedcarbon.training.objective import Objective, optional
from fedcarbon.training.optimizers import OPTIMIZERS

PROBED_BATCHES = 4  # on which a site estimates its training loss for a strategy
_NONE = GradientCorrection()


@dataclass(frozen=True)
class LocalTrainer:
    """Trains on `objective` for one round.

    Attributes:
        optimizers: Their state by track, which is updated in place.
        rate_scale: The round's share of the learning rate.
        seed, occasion: Together they fix the batches, and any dropout.
        effort: The share of the round's steps that are taken.
    """

    objective: Objective
    optimizers: dict[str, Arrays]
    rate_scale: float
    seed: int
    occasion: tuple[object, ...]
    effort: float = 1.0
    settings: ClientSettings = field(default_factory=ClientSettings)

    @property
    def head(self) -> Array:
        return self.objective.head

    @property
    def normalization(self) -> Array:
        return optional(self.objective).normalization

    @property
    def signature(self) -> Array:
        return self.objective.signature

    @property
    def rate(self) -> float:
        return self.rate_scale * (self.settings.lr or self.objective.learning_rate)

    def initial_weights(self) -> Array:
        return self.objective.initial_weights()

    @np.errstate(over="ignore", invalid="ignore")  # the server refuses what diverged, and says so
    def train(self, weights: Array, correction: GradientCorrection = _NONE, track: str = "shared") -> Trained:
        """Takes the round's steps from `weights`, which are left as they are."""
        objective, random = self.objective, generator(self.seed, *self.occasion)
        saved = self.optimizers.get(track, {})
        optimizer = OPTIMIZERS[self.settings.optimizer](self.settings, self.rate, objective.weight_decay, saved)
        batches = list(objective.batches(random))
        losses, total = [], np.zeros(len(weights), np.float32)
        with optional(objective).workspace(weights, random) as live:
            for batch in batches[: max(1, round(self.effort * len(batches)))]:
                loss, gradient = objective.gradient(live, batch)
                losses.append(loss)
                total += gradient
                if correction is not _NONE:
                    pull = correction.strength * (live - correction.anchor) if correction.strength else 0.0
                    gradient = (gradient + pull + correction.shift).astype(np.float32)
                optimizer.step(live, gradient)
            trained = live.copy()
        if optimizer.state:
            self.optimizers[track] = optimizer.state
        steps = len(losses)
        return Trained(trained, total / steps, objective.rows, steps, float(np.mean(losses)), optimizer.work)

    def loss(self, weights: Array) -> float:
        """The training loss at `weights`, estimated on a few batches."""
        random = generator(self.seed, *self.occasion, "loss")
        batches = list(islice(self.objective.batches(random), PROBED_BATCHES))
        with optional(self.objective).workspace(weights, random) as live:
            return float(np.mean([self.objective.gradient(live, batch)[0] for batch in batches]))
