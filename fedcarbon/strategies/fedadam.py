"""FedAdam (Reddi et al., 2021): v <- beta_2 v + (1 - beta_2) d^2."""

from dataclasses import dataclass

from fedcarbon.state import Array
from fedcarbon.strategies.base import Decay
from fedcarbon.strategies.fedopt import FedOpt


@dataclass(frozen=True)
class FedAdam(FedOpt):
    beta_2: Decay = 0.99

    def second_moment(self, last: Array, squared: Array) -> Array:
        return self.beta_2 * last + (1 - self.beta_2) * squared
