"""FedProx (Li et al., 2020): each site minimises F_k(v) + mu/2 |v - w|^2, and the server averages."""

from dataclasses import dataclass

from fedcarbon.state import Arrays
from fedcarbon.strategies.base import GradientCorrection, Strength, Trainer, Update
from fedcarbon.strategies.fedavg import FedAvg


@dataclass(frozen=True)
class FedProx(FedAvg):
    mu: Strength = 0.01

    def train(self, broadcast: Arrays, memory: Arrays, trainer: Trainer) -> tuple[Update, Arrays]:
        shared = broadcast["weights"]
        trained = trainer.train(shared, GradientCorrection(shared, self.mu))
        return trained.update(delta=trained.weights - shared), memory
