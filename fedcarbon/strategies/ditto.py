"""Ditto (Li et al., 2021): beside FedAvg's w, each site trains its own v on F_k(v) + lambda/2 |v - w|^2."""

from dataclasses import dataclass

from fedcarbon.state import Array, Arrays
from fedcarbon.strategies.base import GradientCorrection, Strength, Trainer, Update
from fedcarbon.strategies.fedavg import FedAvg


@dataclass(frozen=True)
class Ditto(FedAvg):
    pull: Strength = 0.1  # lambda

    def train(self, broadcast: Arrays, memory: Arrays, trainer: Trainer) -> tuple[Update, Arrays]:
        update, _ = super().train(broadcast, memory, trainer)
        own = trainer.train(
            self.personalize(broadcast, memory), GradientCorrection(broadcast["weights"], self.pull), "personal"
        )
        return update, {"weights": own.weights}

    def personalize(self, broadcast: Arrays, memory: Arrays) -> Array:
        return memory.get("weights", broadcast["weights"])
