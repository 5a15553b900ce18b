"""A simulated site that trains like any other, and spoils its update on the way out."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fedcarbon.aggregation.messages import Request, Train
from fedcarbon.common.seeds import generator
from fedcarbon.conf.conditions import Conditions
from fedcarbon.state import Array
from fedcarbon.strategies.base import Update

_FAULTS: dict[str, Callable[[Array, float, np.random.Generator], Array]] = {
    "noise": lambda delta, size, random: delta + random.normal(0, size * np.sqrt(np.mean(delta**2)), delta.shape),
    "flip": lambda delta, size, random: -size * delta,
    "scale": lambda delta, size, random: size * delta,
    "nan": lambda delta, size, random: np.r_[np.nan, delta[1:]],
    "shape": lambda delta, size, random: delta[:1],  # which NumPy would broadcast without a word
}


@dataclass(frozen=True)
class Fault:
    """A filter for the site's gate."""

    conditions: Conditions
    seed: int
    site: str

    def __call__(self, request: Request, reply: object) -> object:
        if not isinstance(request, Train) or not isinstance(reply, Update) or "delta" not in reply.arrays:
            return reply
        random = generator(self.seed, "fault", self.site, request.round)
        delta = _FAULTS[self.conditions.fault](reply.arrays["delta"], self.conditions.fault_size, random)
        return replace(reply, arrays=reply.arrays | {"delta": delta.astype(np.float32)})
