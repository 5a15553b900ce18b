"""FedBuff (Nguyen et al., 2022): the server steps as soon as K updates have arrived, and waits for no other.

    w <- w + eta / K sum_k delta_k / sqrt(1 + staleness_k)

A round is one such step, and an update's staleness is the number of steps since its site was sent the weights. Arrivals
follow the simulation's clock, so the state holds the updates that are still on their way. A site that has reported gets
new work at the next step, where the paper gives it at once. Without a clock all arrive together, and none is stale.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from pydantic import PositiveInt

from fedcarbon.state import Arrays
from fedcarbon.strategies.base import Cohort, Plan, Rate, Strategy, Updates, by_site


@dataclass(frozen=True)
class FedBuff(Strategy):
    buffer: PositiveInt = 3  # K
    server_rate: Rate = 1.0

    def caveat(self, plan: Plan) -> str:
        if self.buffer >= plan.sampled:
            return f"strategy.buffer={self.buffer} waits for all sites, so this run is an unweighted FedAvg; lower it"
        return ""

    def select(self, state: Arrays, cohort: Cohort) -> Sequence[str]:
        """Draws idle sites, until as many are at work as `participation` calls for."""
        busy = by_site(state, "arrival")
        idle = [name for name in cohort.names if name not in busy]
        return super().select(state, replace(cohort, names=idle, size=max(cohort.size - len(busy), 1)))

    def aggregate(self, state: Arrays, updates: Updates) -> Arrays:
        now, version, state = state.get("now", 0.0), state.get("version", 0), dict(state)
        for name, update in updates.items():
            state[f"delta/{name}"] = update.arrays["delta"]
            state[f"arrival/{name}"] = np.array(now + update.seconds)
            state[f"version/{name}"] = np.array(version)
        arrivals = by_site(state, "arrival")
        full = sorted(arrivals.values())[: self.buffer][-1]
        arrived = [name for name, time in arrivals.items() if time <= full]
        total = np.zeros_like(state["weights"])
        for name in arrived:
            total += state.pop(f"delta/{name}") / np.sqrt(1.0 + version - state.pop(f"version/{name}"))
            del state[f"arrival/{name}"]
        weights = state["weights"] + self.server_rate * total / len(arrived)
        return state | {"weights": weights, "now": full, "version": np.array(version + 1)}

    def waited(self, before: Arrays, after: Arrays, updates: Updates) -> float:
        return float(after["now"] - before.get("now", 0.0))
