"""Any strategy under noise. The shared weights take a share t of each update, and the site keeps the rest for itself.

The server sets t from the known noise. At t = 1 this is the strategy as it was, and at t = 0 it is `mode=local`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fedcarbon.state import Array, Arrays
from fedcarbon.strategies.base import Cohort, Plan, Strategy, Trainer, Update, Updates

TRUST = "trust"  # t, in a round's broadcast
_KEPT = "kept"  # in a site's memory


@dataclass(frozen=True, kw_only=True)
class NoiseShrinkage(Strategy):
    inner: Strategy
    trust: float = 1.0  # t, at the server

    @property
    def needs(self) -> str:  # type: ignore[override]
        return self.inner.needs

    def check(self, participants: int) -> None:
        self.inner.check(participants)

    def caveat(self, plan: Plan) -> str:
        return self.inner.caveat(plan)

    def select(self, state: Arrays, cohort: Cohort) -> Sequence[str]:
        return self.inner.select(state, cohort)

    def start(self, weights: Array) -> Arrays:
        return self.inner.start(weights)

    def broadcast(self, state: Arrays, participant: str) -> Arrays:
        return self.inner.broadcast(state, participant)

    def aggregate(self, state: Arrays, updates: Updates) -> Arrays:
        shrunk = {
            site: replace(one, arrays={"delta": self.trust * one.arrays["delta"]}) for site, one in updates.items()
        }
        return self.inner.aggregate(state, shrunk)

    def train(self, broadcast: Arrays, memory: Arrays, trainer: Trainer) -> tuple[Update, Arrays]:
        update, remembered = self.inner.train(*_as_the_site_has_them(broadcast, memory), trainer)
        kept = memory.get(_KEPT, 0.0) + (1 - broadcast[TRUST]) * update.arrays["delta"]
        return update, remembered | {_KEPT: kept}

    def personalize(self, broadcast: Arrays, memory: Arrays) -> Array:
        return self.inner.personalize(*_as_the_site_has_them(broadcast, memory))


def _as_the_site_has_them(broadcast: Arrays, memory: Arrays) -> tuple[Arrays, Arrays]:
    weights = broadcast["weights"] + memory.get(_KEPT, 0.0)
    return broadcast | {"weights": weights}, {key: array for key, array in memory.items() if key != _KEPT}
