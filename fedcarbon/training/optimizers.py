"""The sites' optimisers and schedules, on a flat vector of weights.

They are written out because a strategy must be able to change the gradient and save the optimiser's state, and because
PyTorch's optimisers add a second of imports to every process.
"""

import math
from collections.abc import Callable

import numpy as np

from fedcarbon.job import ClientSettings
from fedcarbon.state import Array, Arrays

BETAS = 0.8, 0.99  # short memories, since the weights jump at every aggregation
EPSILON = 1e-8

# The share of the learning rate, when a share of the rounds is done.
SCHEDULES: dict[str, Callable[[float], float]] = {
    "hold_then_linear": lambda done: min(1.0, 2 * (1 - done)),
    "constant": lambda done: 1.0,
    "linear": lambda done: 1 - done,
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
}


class AdamW:
    """Adam (Kingma and Ba, 2015) with decoupled weight decay (Loshchilov and Hutter, 2019).

    Its moments go on from `saved`, the `state` of the site's last round.
    """

    def __init__(self, settings: ClientSettings, rate: float, model_decay: float, saved: Arrays) -> None:
        self._rate, self._decay = rate, model_decay if settings.weight_decay is None else settings.weight_decay
        self._first, self._second = saved.get("first", np.float32(0)), saved.get("second", np.float32(0))
        self._count = int(saved.get("count", 0))
        self.work = 0.0  # the total weight of this round's gradients in its steps, in units of the rate

    def step(self, weights: Array, gradient: Array) -> None:
        """Changes `weights` in place."""
        self._count += 1
        self._first = BETAS[0] * self._first + (1 - BETAS[0]) * gradient
        self._second = BETAS[1] * self._second + (1 - BETAS[1]) * gradient**2
        first, second = self._first / (1 - BETAS[0] ** self._count), self._second / (1 - BETAS[1] ** self._count)
        weights *= 1 - self._rate * self._decay
        weights -= self._rate * (first / (np.sqrt(second) + EPSILON))
        self.work += 1

    @property
    def state(self) -> Arrays:
        return {"first": np.asarray(self._first), "second": np.asarray(self._second), "count": np.array(self._count)}


class SGD:
    """As `torch.optim.SGD`. Its momentum starts afresh in each round, as in the federated-learning papers."""

    def __init__(self, settings: ClientSettings, rate: float, model_decay: float, saved: Arrays) -> None:
        self._rate, self._decay, self._momentum = rate, settings.weight_decay, settings.momentum
        self._velocity: Array | float = 0.0
        self._last_work = self.work = 0.0
        self.state: Arrays = {}

    def step(self, weights: Array, gradient: Array) -> None:
        """Changes `weights` in place."""
        if self._decay:
            gradient = gradient + self._decay * weights
        if self._momentum:
            gradient = self._velocity = self._momentum * self._velocity + gradient
        weights -= self._rate * gradient
        self._last_work = self._momentum * self._last_work + 1
        self.work += self._last_work


OPTIMIZERS: dict[str, type[AdamW] | type[SGD]] = {"adamw": AdamW, "sgd": SGD}
