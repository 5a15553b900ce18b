"""Simulated conditions, as steps around the aggregation path. Real sites never meet these."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fedcarbon.aggregation.messages import Contribution, PrivacySpec, Request, Train
from fedcarbon.aggregation.path import Exchange, Proceed
from fedcarbon.aggregation.reducers import Result
from fedcarbon.aggregation.rounds import COUNTS
from fedcarbon.common.seeds import generator
from fedcarbon.conf.conditions import Conditions
from fedcarbon.state import Array

_FAULTS: dict[str, Callable[[Array, float, np.random.Generator], Array]] = {
    "noise": lambda array, size, random: array + random.normal(0, size * np.sqrt(np.mean(array**2)), array.shape),
    "flip": lambda array, size, random: -size * array,
    "scale": lambda array, size, random: size * array,
    "nan": lambda array, size, random: np.nan * array,
    "shape": lambda array, size, random: array.ravel()[:1],  # which NumPy would broadcast without a word
}


@dataclass(frozen=True)
class Unreliability:
    """A step at the server: some sites are out of reach in a round, and some finish only a part of it."""

    conditions: Conditions
    seed: int

    def __call__(self, exchange: Exchange, proceed: Proceed) -> Result:
        requests = dict(exchange.requests)
        for site, request in exchange.requests.items():
            if isinstance(request, Train):
                dropout, straggling, effort = generator(self.seed, "conditions", site, exchange.spec.release).random(3)
                if dropout < self.conditions.dropout:
                    del requests[site]
                elif straggling < self.conditions.stragglers:
                    requests[site] = replace(request, effort=float(effort))
        return proceed(replace(exchange, requests=requests))


@dataclass(frozen=True)
class Fault:
    """A step at a site's gate: the site trains like any other, and spoils its update on the way out."""

    conditions: Conditions
    seed: int
    site: str

    def __call__(self, request: Request, spec: PrivacySpec, reply: object) -> object:
        if not isinstance(request, Train) or not isinstance(reply, Contribution):
            return reply
        spoil, size = _FAULTS[self.conditions.fault], self.conditions.fault_size
        random = generator(self.seed, "fault", self.site, spec.release)
        spoilt = {
            key: spoil(array.astype(float), size, random) for key, array in reply.arrays.items() if key not in COUNTS
        }
        return Contribution(reply.arrays | spoilt)
