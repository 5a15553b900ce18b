"""Common factors of the early sites' forecast errors, by which the late sites correct their forecasts.

A site's surprise is its error one step ahead, in units of its usual error. Each early site adds its surprises to a few
sums for each time, with weights that stay with it. The weights are random in the first exchange and fitted to the first
sums in the second, which is a step of power iteration towards the surprises' principal components.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np

from fedcarbon.aggregation.schema import ArraySpec, Schema
from fedcarbon.aggregation.stage import Stage
from fedcarbon.job import Task
from fedcarbon.state import Array, Arrays

SUMS = "surprises"
EXCHANGES = 2
MOST_FACTORS = 12
SITES_PER_FACTOR = 3
FEWEST_EARLY = 4
LEARNING_YEARS, LEARNING_STEPS = 2, (60, 1000)  # how far back the factors reach: two years, within these bounds


@dataclass(frozen=True)
class Factors:
    """The factors at each step of a clock that all sites share.

    Attributes:
        start: The local time of the first step.
        learning: How many of the first steps the sites may fit their weights on. They end before any test window.
        values: (steps, factors), of unit variance over those steps. All zeros before the first exchange.
    """

    start: datetime
    learning: int
    values: Array


@dataclass(frozen=True)
class FactorPlan:
    """Which sites add their surprises, and the blank factors that say for which times."""

    early: tuple[str, ...]
    blank: Factors

    @classmethod
    def of(
        cls, task: Task, ends: Mapping[str, datetime], stop: datetime | None = None, cutoff: datetime | None = None
    ) -> "FactorPlan | None":
        """The plan that reaches the latest time at which enough sites have data; none if there are too few sites.

        Args:
            ends: The time of the last observation, for each site that may contribute.
            stop: No later time is needed.
            cutoff: The start of the test window, in a backtest.
        """
        frequency, needed = task.frequency, max(FEWEST_EARLY, len(ends) // 3)
        if len(ends) < needed:
            return None
        last = frequency.floor(min(sorted(ends.values())[-needed], stop or datetime.max))
        early = tuple(sorted(site for site, end in ends.items() if end >= last))
        learning = int(np.clip(LEARNING_YEARS * frequency.per_year, *LEARNING_STEPS))
        start = frequency.floor((cutoff or last) - timedelta(seconds=learning * frequency.seconds))
        steps = frequency.steps(start, last + timedelta(seconds=1))
        learning = min(frequency.steps(start, cutoff), steps) if cutoff else steps
        if steps < 1:
            return None
        count = min(len(early) // SITES_PER_FACTOR, MOST_FACTORS)
        return cls(early, Factors(start, learning, np.zeros((steps, count))))

    def run(self, exchange: Callable[[Stage, Factors], Mapping[str, Array]]) -> Factors | None:
        """The factors, or none if an exchange gave no sums. `exchange` adds up the early sites' arrays."""
        factors = self.blank
        for number in range(EXCHANGES):
            sums = exchange(factor_stage(factors, number), factors)
            if SUMS not in sums:
                return None
            factors = replace(factors, values=_whitened(sums[SUMS], factors.learning))
        return factors


def any_late(plan: FactorPlan, task: Task, ends: Iterable[datetime]) -> bool:
    """Whether any of the sites whose data `ends` at these times is behind the plan, and by no more than the horizon."""
    start, steps = plan.blank.start, len(plan.blank.values)
    return any(0 < steps - task.frequency.steps(start, end + timedelta(seconds=1)) <= task.horizon for end in ends)


def factor_stage(factors: Factors, number: int = 0) -> Stage:
    """The stage in which the early sites add up their weighted surprises."""
    return Stage(f"surprises {number}", Schema({SUMS: ArraySpec(factors.values.shape)}))


def contribution(surprises: Array, factors: Factors, random: np.random.Generator) -> Arrays:
    """One site's part of the next sums, from its `surprises` (steps,). Every site's weights have a length of one."""
    learning = slice(factors.learning)
    weights = surprises[learning] @ factors.values[learning]
    if not weights.any():
        weights = random.normal(size=len(weights))
    return {SUMS: np.outer(surprises, weights / np.sqrt((weights**2).sum()))}


def _whitened(sums: Array, learning: int) -> Array:
    """The same span of columns, uncorrelated and of unit variance over the first `learning` steps."""
    variances, directions = np.linalg.eigh(np.einsum("ti,tj->ij", sums[:learning], sums[:learning]) / max(learning, 1))
    scales = np.where(variances > 1e-6, variances, np.inf) ** -0.5
    return np.einsum("ti,ij->tj", sums, directions * scales)
