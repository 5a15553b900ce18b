"""SCAFFOLD (Karimireddy et al., 2020): a site's gradients become g - c_k + c, where c = sum_k p_k c_k.

c_k is the site's mean gradient over its last round. Under plain SGD that is the paper's option II, which recovers it
from the change in the weights. Here it is measured directly, so that it also holds under AdamW, where the correction
enters before Adam's scaling. The server keeps every c_k, so a lost or refused update cannot put c out of step.
"""

from dataclasses import dataclass

import numpy as np

from fedcarbon.state import Arrays
from fedcarbon.strategies.base import GradientCorrection, Rate, Strategy, Trainer, Update, Updates, by_site, mean_delta


@dataclass(frozen=True)
class Scaffold(Strategy):
    server_rate: Rate = 1.0

    def broadcast(self, state: Arrays, participant: str) -> Arrays:
        """The weights, and the `shift` c - c_k of the site's gradients, which is zero until it has a control."""
        own = state.get(f"control/{participant}")
        shift = np.zeros_like(state["weights"]) if own is None else state["control"] - own
        return {"weights": state["weights"], "shift": shift.astype(np.float32)}

    def shapes(self, state: Arrays) -> dict[str, tuple[int, ...] | None]:
        return dict.fromkeys(("delta", "control"), state["weights"].shape)

    def aggregate(self, state: Arrays, updates: Updates) -> Arrays:
        state = state | {"weights": state["weights"] + self.server_rate * mean_delta(updates)}
        for name, update in updates.items():
            state |= {f"control/{name}": update.arrays["control"], f"rows/{name}": np.array(float(update.rows))}
        controls, rows = ([*by_site(state, kind).values()] for kind in ("control", "rows"))
        return state | {"control": np.average(controls, axis=0, weights=rows)}

    def train(self, broadcast: Arrays, memory: Arrays, trainer: Trainer) -> tuple[Update, Arrays]:
        trained = trainer.train(broadcast["weights"], GradientCorrection(shift=broadcast["shift"]))
        return trained.update(delta=trained.weights - broadcast["weights"], control=trained.gradient), memory
