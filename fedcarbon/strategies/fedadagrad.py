"""FedAdagrad (Reddi et al., 2021): v <- v + d^2."""

from dataclasses import dataclass

from fedcarbon.state import Array
from fedcarbon.strategies.base import Decay, Rate
from fedcarbon.strategies.fedopt import FedOpt


@dataclass(frozen=True)
class FedAdagrad(FedOpt):
    server_rate: Rate = 0.04
    beta_1: Decay = 0.0

    def second_moment(self, last: Array, squared: Array) -> Array:
        return last + squared
