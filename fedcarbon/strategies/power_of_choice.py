"""Power-of-Choice (Cho et al., 2022): of d candidates, those with the highest loss train, and count alike.

Candidates are drawn in proportion to their rows; a site that has not trained yet is taken to have the mean number.
They estimate their loss on a few batches, as in the paper's cpow-d.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import PositiveInt

from fedcarbon.state import Arrays
from fedcarbon.strategies.base import Cohort, Plan, Strategy, Updates, by_site, stacked


@dataclass(frozen=True)
class PowerOfChoice(Strategy):
    candidates: PositiveInt | None = None  # d; by default twice the sites of a round

    def caveat(self, plan: Plan) -> str:
        if self._count(plan.sites, plan.sampled) == plan.sampled:
            return "every candidate trains, so this run is an unweighted FedAvg; lower participation"
        return ""

    def select(self, state: Arrays, cohort: Cohort) -> Sequence[str]:
        known = by_site(state, "rows")
        usual = np.mean([*known.values()]) if known else 1.0
        rows = np.array([known.get(name, usual) for name in cohort.names], float)
        count = self._count(len(rows), cohort.size)
        drawn = [cohort.names[at] for at in cohort.random.choice(len(rows), count, replace=False, p=rows / rows.sum())]
        losses = cohort.losses(drawn) if count > cohort.size else {}
        return sorted(drawn, key=lambda name: -losses.get(name, -np.inf))[: cohort.size]

    def aggregate(self, state: Arrays, updates: Updates) -> Arrays:
        rows = {f"rows/{name}": np.array(float(update.rows)) for name, update in updates.items()}
        return state | rows | {"weights": state["weights"] + stacked(updates).mean(axis=0)}

    def _count(self, sites: int, sampled: int) -> int:
        return min(max(self.candidates or 2 * sampled, sampled), sites)
