"""The neural regressors: one estimator, with a choice of body, on the training loop that the forecasters use."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from fedcarbon.common.seeds import generator
from fedcarbon.drivers.regressors.base import FormulaRegressor
from fedcarbon.models.estimators.formulas import Body, Formula, Network
from fedcarbon.models.estimators.table_network import TableNetwork
from fedcarbon.state import Array, Arrays
from fedcarbon.training.trainer import LocalTrainer

FEWEST_BATCHES = 10  # in an epoch: a small table is gone through several times


class NeuralRegressor(FormulaRegressor):
    """A small network for tables. `body` is its kind, and `sizes` are the widths of its layers."""

    def __init__(
        self,
        body: Body = "dense",
        sizes: Sequence[int] = (64,),
        epochs: int = 16,
        batch: int = 128,
        learning_rate: float = 0.01,
        weight_decay: float = 0.05,
        random_state: int = 0,
    ) -> None:
        self.body, self.sizes, self.epochs, self.batch = body, sizes, epochs, batch
        self.learning_rate, self.weight_decay, self.random_state = learning_rate, weight_decay, random_state

    def objective(self, x: Array, y: Array) -> "TableObjective":
        return TableObjective(self, x, y)

    def formula_of(self, weights: Array) -> Formula:
        return Network(self.body, tuple(self.sizes), weights.astype(np.float32))

    @staticmethod
    def rate_scale(done: float) -> float:
        """The share of the learning rate, when this share of the training is done."""
        return (1 + math.cos(math.pi * done)) / 2

    def _learn(self, x: Array, y: Array) -> Formula:
        objective = self.objective(x, y)
        weights = objective.initial_weights()
        optimizers: dict[str, Arrays] = {}
        for epoch in range(self.epochs):
            trainer = LocalTrainer(
                objective, optimizers, self.rate_scale(epoch / self.epochs), self.random_state, (epoch,)
            )
            weights = trainer.train(weights).weights
        return self.formula_of(weights)


class TableObjective:
    """The squared error on some rows. One round is an epoch."""

    def __init__(self, settings: NeuralRegressor, x: Array, y: Array) -> None:
        self.learning_rate, self.weight_decay, self.rows = settings.learning_rate, settings.weight_decay, len(x)
        self._x, self._y, self._settings = x.astype(np.float32), y.astype(np.float32), settings
        self._network = TableNetwork(settings.body, x.shape[1], settings.sizes)

    @property
    def head(self) -> Array:
        return self._network.head_mask()

    @property
    def signature(self) -> Array:
        return np.append(self._x.mean(axis=0), self._y.mean())

    def initial_weights(self) -> Array:
        return self._network.initial_weights(generator(self._settings.random_state, "weights"))

    def batches(self, random: np.random.Generator) -> Iterator[Array]:
        count = math.ceil(self.rows / self._settings.batch)
        for _ in range(math.ceil(FEWEST_BATCHES / count)):
            yield from np.array_split(random.permutation(self.rows), count)

    def gradient(self, weights: Array, batch: Array) -> tuple[float, Array]:
        return self._network.gradient(weights, self._x[batch], self._y[batch])
