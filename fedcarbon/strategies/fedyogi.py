"""FedYogi (Reddi et al., 2021): v <- v - (1 - beta_2) d^2 sign(v - d^2)."""

from dataclasses import dataclass

import numpy as np

from fedcarbon.state import Array
from fedcarbon.strategies.base import Decay
from fedcarbon.strategies.fedopt import FedOpt


@dataclass(frozen=True)
class FedYogi(FedOpt):
    beta_2: Decay = 0.99

    def second_moment(self, last: Array, squared: Array) -> Array:
        return last - (1 - self.beta_2) * squared * np.sign(last - squared)
