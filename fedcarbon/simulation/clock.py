"""A simulated clock, as a step around the aggregation path. It times the rounds, and delays nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fedcarbon.aggregation.losses import LOSSES
from fedcarbon.aggregation.messages import Contribution, Measure, Train
from fedcarbon.aggregation.path import Exchange, Proceed
from fedcarbon.aggregation.reducers import Result
from fedcarbon.aggregation.rounds import SECONDS, STEPS
from fedcarbon.aggregation.stage import ROUNDS
from fedcarbon.common.seeds import generator
from fedcarbon.conf.clock import ClockSettings
from fedcarbon.state import Arrays
from fedcarbon.training.trainer import PROBED_BATCHES


@dataclass(frozen=True)
class Speed:
    """One site's seconds for a step, for a byte either way, and for a request and its reply."""

    step: float
    byte: float
    latency: float

    def seconds(self, steps: float, size: int) -> float:
        return self.latency + steps * self.step + size * self.byte


@dataclass(frozen=True)
class Clock:
    """Gives each update the time that its site took. The strategy says how long the server waits."""

    speeds: Mapping[str, Speed]

    @classmethod
    def of(cls, settings: ClockSettings, sites: Sequence[str], seed: int, connected: bool) -> "Clock":
        """Speeds and bandwidths are each spaced evenly on a log scale, and dealt out at random.

        Sites that are not `connected` send nothing.
        """
        powers = np.linspace(-0.5, 0.5, len(sites)) if len(sites) > 1 else np.zeros(1)
        random = generator(seed, "clock")
        steps = settings.step_seconds * settings.spread ** random.permutation(powers)
        links = connected * 8e-6 / settings.megabits * settings.spread ** random.permutation(powers)
        own = zip(sites, steps, links, strict=True)
        return cls({site: Speed(step, link, connected * settings.latency) for site, step, link in own})

    def __call__(self, exchange: Exchange, proceed: Proceed) -> Result:
        if exchange.stage.name not in (ROUNDS.name, LOSSES.name):
            return proceed(exchange)
        requests = exchange.requests.items()
        sizes = {site: _size(one.broadcast) for site, one in requests if isinstance(one, Train | Measure)}
        if exchange.stage.name == LOSSES.name:
            slowest = max((self.speeds[site].seconds(PROBED_BATCHES, sizes[site]) for site in sizes), default=0.0)
            return replace(proceed(exchange), seconds=slowest)

        def decode(site: str, reply: Contribution) -> Arrays:
            sizes[site] += _size(reply.arrays)  # as it travelled, before any later step expands it
            return exchange.decode(site, reply)

        def combine(checked: Exchange, valid: Mapping[str, Arrays]) -> object:
            taken = {site: self.speeds[site].seconds(float(valid[site][STEPS]), sizes[site]) for site in valid}
            return exchange.combine(checked, {site: valid[site] | {SECONDS: np.array(taken[site])} for site in valid})

        return proceed(replace(exchange, decode=decode, combine=combine))


def _size(arrays: Arrays) -> int:
    return sum(array.nbytes for array in arrays.values())
