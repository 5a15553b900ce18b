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
        # Not from the broadcast, since on its own a site may have other inputs than the one whose weights those are.
        trained = trainer.train(memory["weights"] if memory else trainer.initial_weights())
        return trained.update(), {"weights": trained.weights}

    def personalize(self, broadcast: Arrays, memory: Arrays) -> Array:
        return memory.get("weights", broadcast["weights"])
