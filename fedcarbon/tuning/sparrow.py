"""Sparrow search (Xue and Shen, 2020). With the n sparrows ranked i = 1 (best) to n, over T generations:

    producers   x exp(-i / (a T))  while the alarm is below the safety threshold,  else  x + Q                  (3)
    scroungers  Q exp((worst - x) / i^2)  if i > n / 2,  else  p + mean(A |x - p|),  p being the best producer   (4)
    watchers    best + B |x - best|,  but for the best one itself  x + K |x - worst| / (f - f_worst + e)         (5)

a is uniform on (0, 1] and K on [-1, 1]; Q and B are normal; A is -1 or 1 for each coordinate. A sparrow keeps a move
only if it is better. The equations pull towards the origin, so we put that in the middle of the space; and (5) divides
by a loss, which we take relative to the largest, so that its unit does not matter.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from fedcarbon.state import Array
from fedcarbon.tuning.base import Population, Problem, Proposals

Part = Annotated[float, Field(gt=0, le=0.5)]


@dataclass(frozen=True)
class Sparrow:
    population: Population = None
    producers: Part = 0.2
    watchers: Part = 0.1
    safety: Annotated[float, Field(ge=0.5, le=1)] = 0.8

    def propose(self, problem: Problem, random: np.random.Generator) -> Proposals:
        size = problem.population(self.population)
        leaders, watchers = max(1, round(self.producers * size)), max(1, round(self.watchers * size))
        generations = max(1, (problem.trials - size) // (size + watchers))
        flock = 2 * problem.scatter(size, random) - 1
        losses = yield (flock + 1) / 2
        while True:
            order = np.argsort(losses, kind="stable")
            flock, losses = flock[order], losses[order]
            produced = self.produce(flock[:leaders], generations, random).clip(-1, 1)
            found = yield (produced + 1) / 2
            watching = random.choice(size, watchers, replace=False)
            others = np.vstack(
                [scrounge(flock, leaders, produced[found.argmin()], random), watch(flock, losses, watching, random)]
            ).clip(-1, 1)
            found = np.concatenate([found, (yield (others + 1) / 2)])
            for sparrow, place, loss in zip([*range(size), *watching], [*produced, *others], found, strict=True):
                if loss < losses[sparrow]:
                    flock[sparrow], losses[sparrow] = place, loss

    def produce(self, leaders: Array, generations: int, random: np.random.Generator) -> Array:
        """The producers' next places, by equation (3), from their present ones (producers, dimensions)."""
        rank = np.arange(1, len(leaders) + 1)[:, None]
        if random.random() < self.safety:
            return leaders * np.exp(-rank / ((1 - random.random(rank.shape)) * generations))
        return leaders + random.standard_normal(rank.shape)


def scrounge(flock: Array, leaders: int, producer: Array, random: np.random.Generator) -> Array:
    """The next places of all but the first `leaders`, by equation (4). `flock` (sparrows, dimensions) is ranked."""
    rest, rank = flock[leaders:], np.arange(leaders + 1, len(flock) + 1)[:, None]
    starving = random.standard_normal(rank.shape) * np.exp((flock[-1] - rest) / rank**2)
    signs = np.where(random.random(rest.shape) < 0.5, -1, 1)
    following = producer + (signs * np.abs(rest - producer)).mean(axis=1, keepdims=True)
    return np.where(rank > len(flock) / 2, starving, following)


def watch(flock: Array, losses: Array, watching: Array, random: np.random.Generator) -> Array:
    """The next places of the sparrows at the positions `watching` of the ranked `flock`, by equation (5)."""
    places, known = flock[watching], losses[np.isfinite(losses)]
    gap = (known[0] - known[-1]) / (np.abs(known).max() or 1) if len(known) else 0.0
    inwards = flock[0] + random.standard_normal(places.shape) * np.abs(places - flock[0])
    away = places + (2 * random.random((len(places), 1)) - 1) * np.abs(places - flock[-1]) / (gap or 1e-50)
    return np.where((losses[watching] > losses[0])[:, None], inwards, away)
