"""What the training loop needs of a model."""

from collections.abc import Iterator
from typing import Any, Protocol

from numpy.random import Generator

from fedcarbon.state import Array


class Objective(Protocol):
    """A loss over a flat vector of weights, on one participant's training rows."""

    learning_rate: float
    weight_decay: float
    rows: int

    @property
    def head(self) -> Array:
        """A mask of the weights of the last layers."""

    @property
    def signature(self) -> Array:
        """A few unit-free numbers that describe the data, by which sites can be clustered."""

    def initial_weights(self) -> Array:
        """Untrained weights, which are the same at every site."""

    def batches(self, random: Generator) -> Iterator[Any]:
        """One round's batches, and at least one."""

    def gradient(self, weights: Array, batch: Any) -> tuple[float, Array]:
        """The loss on `batch` at `weights`, and its gradient."""
