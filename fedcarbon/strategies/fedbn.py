"""FedBN (Li et al., 2021): FedAvg, but each site keeps its normalisation layers to itself.

Their running statistics stay at the site under every strategy, so what this adds is their scales and shifts.
"""

from dataclasses import dataclass

from fedcarbon.state import Array
from fedcarbon.strategies.base import Plan, Trainer
from fedcarbon.strategies.fedper import FedPer


@dataclass(frozen=True)
class FedBN(FedPer):
    def caveat(self, plan: Plan) -> str:
        if plan.layers.get("normalization") == 0:
            return "the model has no normalisation layers with weights, so this run is FedAvg"
        return ""

    def kept(self, trainer: Trainer) -> Array:
        return trainer.normalization
