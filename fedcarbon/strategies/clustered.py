"""Clustered federation: FedAvg over all sites at first, and then within each group of sites that are alike.

Groups come from Ward's clustering of the sites' seasonal-ARIMA signatures, or of the directions in which their
updates have left the mean (after Briggs et al., 2020). A site that first trains after the split joins the nearest
group; until then it gets the mean of the groups' models.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import PositiveInt

from fedcarbon.state import Array, Arrays
from fedcarbon.strategies.base import Plan, Strategy, Trainer, Update, Updates, by_site, mean_delta


@dataclass(frozen=True)
class Clustered(Strategy):
    by: Literal["signature", "updates"] = "signature"
    clusters: PositiveInt = 3
    warm_up: PositiveInt = 8  # rounds before the split

    def caveat(self, plan: Plan) -> str:
        if self.clusters == 1:
            return "strategy.clusters=1, so this run is FedAvg"
        if plan.rounds <= self.warm_up:
            return f"the weights are from within strategy.warm_up={self.warm_up}, so they are FedAvg's; lower it"
        return ""

    def broadcast(self, state: Arrays, participant: str) -> Arrays:
        group = state.get(f"group/{participant}")
        return {"weights": state["weights"] if group is None else state["models"][int(group)]}

    def shapes(self, state: Arrays) -> dict[str, tuple[int, ...] | None]:
        # Once one signature is known, later ones must be comparable with it.
        known = state.get("centres", [*by_site(state, "trait").values()])
        return super().shapes(state) | ({"signature": known[0].shape if len(known) else None} if self._signs else {})

    def train(self, broadcast: Arrays, memory: Arrays, trainer: Trainer) -> tuple[Update, Arrays]:
        trained = trainer.train(broadcast["weights"])
        signature = {"signature": trainer.signature} if self._signs else {}
        return trained.update(delta=trained.weights - broadcast["weights"], **signature), memory

    def aggregate(self, state: Arrays, updates: Updates) -> Arrays:
        if "models" in state:
            return self._within_groups(state, updates)
        rounds = np.asarray(state.get("rounds", 0) + 1)
        traits = {f"trait/{name}": trait for name, trait in self._traits(state, updates).items()}
        state = state | traits | {"weights": state["weights"] + mean_delta(updates), "rounds": rounds}
        return self._split(state) if rounds >= self.warm_up else state

    @property
    def _signs(self) -> bool:
        return self.by == "signature"

    def _traits(self, state: Arrays, updates: Updates) -> Arrays:
        if self._signs:
            return {name: update.arrays["signature"].astype(np.float64) for name, update in updates.items()}
        mean = mean_delta(updates)
        return {name: state.get(f"trait/{name}", 0.0) + one.arrays["delta"] - mean for name, one in updates.items()}

    def _point(self, trait: Array) -> Array:
        return trait if self._signs else trait / (np.sqrt((trait**2).sum()) or 1.0)

    def _split(self, state: Arrays) -> Arrays:
        from scipy.cluster.hierarchy import fcluster, ward

        traits = by_site(state, "trait")
        points = np.stack([self._point(trait) for trait in traits.values()])
        groups = fcluster(ward(points), self.clusters, "maxclust") - 1 if len(points) > 1 else np.zeros(1, int)
        centres = np.stack([points[groups == group].mean(axis=0) for group in range(groups.max() + 1)])
        models = np.tile(state["weights"], (len(centres), 1))
        members = {f"group/{name}": np.array(group) for name, group in zip(traits, groups, strict=True)}
        return {"weights": state["weights"], "models": models, "centres": centres, **members}

    def _within_groups(self, state: Arrays, updates: Updates) -> Arrays:
        groups, models = by_site(state, "group"), state["models"].copy()
        for group, model in enumerate(models):
            if own := {name: update for name, update in updates.items() if groups.get(name) == group}:
                model += mean_delta(own)
        # A newcomer's delta is from the mean model, so it serves only to place the site.
        for name, trait in self._traits(state, updates).items():
            groups.setdefault(name, np.array(((state["centres"] - self._point(trait)) ** 2).sum(axis=1).argmin()))
        weights = np.average(models, axis=0, weights=np.bincount([*map(int, groups.values())]))
        return state | {f"group/{name}": at for name, at in groups.items()} | {"models": models, "weights": weights}
