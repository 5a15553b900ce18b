"""Weighs several forecasts of one series by their errors so far (Cesa-Bianchi and Lugosi, 2006).

    weight_m  ~  prior_m * exp(-RATE * regret_m)

A member's regret is the discounted sum of its absolute errors, less the best member's, in units of the typical error.
With few errors the priors decide. With many, or very large ones, a bad member's weight goes to zero.
"""

from dataclasses import dataclass

import numpy as np

from fedcarbon.common.frequency import DAY, Frequency
from fedcarbon.features.signals import recurse
from fedcarbon.state import Array

RATE = 0.5
NEIGHBOURS = 0.6  # how much the errors at one knot count for the next
MEMORY_SEASONS, MEMORY_YEARS, LEAST_MEMORY = 26, 5, 20  # for daily and finer data, for coarser data, and in steps
OVERLAP = 0.7  # errors at a lead of n tell as much as 1 / n to this power independent ones


@dataclass(frozen=True)
class Combination:
    """The members' record on one series."""

    start: int  # the first step whose errors count
    regrets: Array  # (steps from the one before `start`, knots, members), given the errors known at each step

    @classmethod
    def of(cls, misses: Array, leads: Array, start: int, frequency: Frequency) -> "Combination":
        """From `misses` (members, knots, steps from `start`), zero where unknown, at the knots' `leads`."""
        sizes = np.abs(misses).transpose(2, 1, 0)
        seasons = MEMORY_SEASONS if frequency.seconds <= DAY else MEMORY_YEARS
        memory = max(seasons * frequency.season, LEAST_MEMORY)

        def discounted(values: Array) -> Array:
            values = np.concatenate([np.zeros((1, *values.shape[1:])), values])
            return recurse(values.reshape(len(values), -1), 1 - 1 / memory).reshape(values.shape)

        losses, counts = discounted(sizes), discounted(1.0 * sizes.any(axis=-1, keepdims=True))
        best = losses.min(axis=-1, keepdims=True)
        regrets = (losses - best) / (best + 1e-9) * counts / leads[:, None] ** OVERLAP
        nearness = NEIGHBOURS ** np.abs(np.subtract.outer(*[np.arange(len(leads))] * 2))
        return cls(start, nearness / nearness.sum(axis=1, keepdims=True) @ regrets)

    def weights(self, origins: Array, priors: Array) -> Array:
        """(origins, knots, members), which sum to one. A member whose prior is zero is left out."""
        regrets = np.where(priors > 0, self.regrets[(origins + 1 - self.start).clip(0)], np.inf)
        weights = priors * np.exp(-RATE * (regrets - regrets.min(axis=-1, keepdims=True)))
        return weights / weights.sum(axis=-1, keepdims=True)
