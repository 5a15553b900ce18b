"""FedPer (Arivazhagan et al., 2019): the base layers are averaged, and each site keeps its last layers to itself."""

from dataclasses import dataclass

import numpy as np

from fedcarbon.state import Array, Arrays
from fedcarbon.strategies.base import Plan, Trainer, Update
from fedcarbon.strategies.fedavg import FedAvg


@dataclass(frozen=True)
class FedPer(FedAvg):
    def caveat(self, plan: Plan) -> str:
        if plan.layers.get("personal") == 0:
            return "the model has no personal layers, so this run is FedAvg; name some with TorchModel(personal=)"
        return ""

    def kept(self, trainer: Trainer) -> Array:
        """A mask (weights,) of those that stay at the site."""
        return trainer.head

    def train(self, broadcast: Arrays, memory: Arrays, trainer: Trainer) -> tuple[Update, Arrays]:
        trained, head = trainer.train(self.personalize(broadcast, memory)), self.kept(trainer)
        delta = np.where(head, 0.0, trained.weights - broadcast["weights"])
        return trained.update(delta=delta), {"head": head, "weights": trained.weights}

    def personalize(self, broadcast: Arrays, memory: Arrays) -> Array:
        """The shared weights with the site's own last layers. Those of a site that never trained are untrained."""
        return np.where(memory["head"], memory["weights"], broadcast["weights"]) if memory else broadcast["weights"]
