from dataclasses import dataclass, field

import numpy as np
import pytest

from fedcarbon.state import pack, unpack
from fedcarbon.training.trainer import LocalTrainer

SIZE = 6


@dataclass
class Bowl:
    """A site whose loss is curvature/2 |w - centre|^2, so that the best weights are known."""

    centre: np.ndarray
    curvature: float = 1.0
    steps: int = 5
    rows: int = 10
    learning_rate: float = 0.02
    weight_decay: float = 0.0
    head: np.ndarray = field(default_factory=lambda: np.arange(SIZE) >= SIZE - 2)

    @property
    def signature(self):
        return self.centre[:2]

    def batches(self, random):
        return range(self.steps)

    def gradient(self, weights, batch):
        away = weights - self.centre
        return float(self.curvature * away @ away / 2), (self.curvature * away).astype(np.float32)


class Toy:
    """A federation of bowls under the real training loop."""

    def __init__(self, strategy, centres, **by_site):
        self.strategy, self.state = strategy, strategy.start(np.zeros(SIZE))
        self.sites = {
            f"site {at:02}": Bowl(np.full(SIZE, centre, float), **{key: values[at] for key, values in by_site.items()})
            for at, centre in enumerate(centres)
        }
        self.memory, self.optimizers = ({name: {} for name in self.sites} for _ in range(2))

    def updates(self, names=None):
        made = {}
        for name in names or self.sites:
            trainer = LocalTrainer(self.sites[name], self.optimizers[name], 1.0, 0, ())
            broadcast = self.strategy.broadcast(self.state, name)
            made[name], self.memory[name] = self.strategy.train(broadcast, self.memory[name], trainer)
        return made

    def run(self, rounds, names=None, saving=False):
        for _ in range(rounds):
            self.state = self.strategy.aggregate(self.state, self.updates(names))
            if saving:
                self.state, self.memory = unpack(tuple[dict, dict], *pack([self.state, self.memory]))
        return self

    def weights(self, name):
        return self.strategy.personalize(self.strategy.broadcast(self.state, name), self.memory.get(name, {}))


@pytest.fixture(scope="session")
def toy():
    return Toy
