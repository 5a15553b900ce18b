"""Particle swarm (Kennedy and Eberhart, 1995), with the constants of Clerc and Kennedy (2002).

    v <- w v + c1 r1 (own best - x) + c2 r2 (swarm's best - x),    x <- x + v,    r1, r2 uniform for each coordinate

A particle that meets a wall stops there in that coordinate.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from fedcarbon.tuning.base import Population, Problem, Proposals

Attraction = Annotated[float, Field(ge=0, le=4)]


@dataclass(frozen=True)
class ParticleSwarm:
    population: Population = None
    inertia: Annotated[float, Field(ge=0, le=1)] = 0.7298
    cognitive: Attraction = 1.49618
    social: Attraction = 1.49618

    def propose(self, problem: Problem, random: np.random.Generator) -> Proposals:
        points = problem.scatter(problem.population(self.population), random)
        velocity = (random.random(points.shape) - points) / 2
        best, least = points, (yield points)
        while True:
            own, swarm = random.random(points.shape), random.random(points.shape)
            velocity = (
                self.inertia * velocity
                + self.cognitive * own * (best - points)
                + self.social * swarm * (best[least.argmin()] - points)
            )
            free = points + velocity
            points = free.clip(0, 1)
            velocity = np.where(points == free, velocity, 0)
            losses = yield points
            best, least = np.where((losses < least)[:, None], points, best), np.minimum(losses, least)
