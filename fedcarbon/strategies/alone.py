"""The rule of `mode=local`: each site keeps its weights, and sends only its loss."""

from dataclasses import dataclass

from fedcarbon.state import Array, Arrays
from fedcarbon.strategies.base import Strategy, Trainer, Update, Updates


@dataclass(frozen=True)
class Alone(Strategy):
    def shapes(self, state: Arrays) -> dict[str, tuple[int, ...] | None]:
        return {}

    def aggregate(self, state: Arrays, updates: Updates) -> Arrays:
        return state

    def train(self, broadcast: Arrays, memory: Arrays, trainer: Trainer) -> tuple[Update, Arrays]:
        trained = trainer.train(self.personalize(broadcast, memory))
        return trained.update(), {"weights": trained.weights}

    def personalize(self, broadcast: Arrays, memory: Arrays) -> Array:
        return memory.get("weights", broadcast["weights"])
