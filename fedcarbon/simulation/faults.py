"""Simulated conditions, as steps around the aggregation path. Real sites never meet these."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fedcarbon.aggregation.messages import Contribution, Evaluate, PrivacySpec, Request, Train
from fedcarbon.aggregation.path import Exchange, Proceed
from fedcarbon.aggregation.reducers import Result, TooFewSites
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
    """A step at the server: some sites are out of reach in an exchange, and some finish only a part of a round.

    Scores are spared, since they are the simulation's measurements.
    """

    conditions: Conditions
    seed: int

    def __call__(self, exchange: Exchange, proceed: Proceed) -> Result:
        if not exchange.stage.any_sites:
            return proceed(exchange)
        requests = dict(exchange.requests)
        for site, request in exchange.requests.items():
            dropout, straggling, effort = generator(self.seed, "conditions", site, exchange.spec.release).random(3)
            if dropout < self.conditions.dropout:
                del requests[site]
            elif isinstance(request, Train) and straggling < self.conditions.stragglers:
                requests[site] = replace(request, effort=float(effort))
        try:
            return proceed(replace(exchange, requests=requests))
        except TooFewSites:
            if not exchange.essential or len(requests) == len(exchange.requests):
                raise
            return Result()  # a real run would stop, and be resumed; a simulated one goes on without these sums


@dataclass(frozen=True)
class Fault:
    """A step at a site's gate: the site works like any other, and spoils its updates and statistics on the way out.

    It leaves counts alone, and keeps positive what cannot be negative, since the server would refuse such lies at once.
    """

    conditions: Conditions
    seed: int
    site: str

    def __call__(self, request: Request, spec: PrivacySpec, reply: object) -> object:
        if isinstance(request, Evaluate) or not isinstance(reply, Contribution):
            return reply
        spoil, size = _FAULTS[self.conditions.fault], self.conditions.fault_size
        random = generator(self.seed, "fault", self.site, spec.release)
        arrays = dict(reply.arrays)
        # Whole numbers are counts or positions, unless an update has nothing else, as a quantised one may.
        has_floats = any(array.dtype.kind == "f" and array.ndim for array in arrays.values())
        kinds = "iu" if isinstance(request, Train) and not has_floats else "f"
        for key, array in reply.arrays.items():
            if array.dtype.kind in kinds and array.ndim and array.size:
                lie = spoil(array.astype(float), size, random)
                if lie.shape == array.shape and not isinstance(request, Train):
                    lie = np.where(
                        (array >= 0).all(axis=tuple(range(1, array.ndim)) or None, keepdims=True), abs(lie), lie
                    )
                arrays[key] = lie.astype(np.result_type(array, np.float32))  # so that a lie costs no more bytes
        return Contribution(arrays)
