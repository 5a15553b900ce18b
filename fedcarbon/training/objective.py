"""What the training loop needs of a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol

import numpy as np
from numpy.random import Generator

from fedcarbon.job import ClientSettings
from fedcarbon.state import Array, Arrays


class Objective(Protocol):
    """A loss over a flat vector of weights, on one participant's training rows."""

    learning_rate: float
    weight_decay: float
    rows: int

    @property
    def head(self) -> Array:
        """A mask of the weights of the personal layers, which are usually the last."""

    @property
    def signature(self) -> Array:
        """A few unit-free numbers that describe the data, by which sites can be clustered."""

    def initial_weights(self) -> Array:
        """Untrained weights, which are the same at every site."""

    def batches(self, random: Generator) -> Iterator[Any]:
        """One round's batches, and at least one."""

    def gradient(self, weights: Array, batch: Any) -> tuple[float, Array]:
        """The loss on `batch` at `weights`, and its gradient."""


class Trainable(ABC):
    """The optional parts of an objective. Extend it and override those that apply.

    The model lists in `Model.trains_with` which of "batch", "epochs" and "loss" `configured` heeds, and "validation"
    if there is a `validation_loss`.
    """

    @property
    @abstractmethod
    def head(self) -> Array:
        """As in `Objective`."""

    @property
    def normalization(self) -> Array:
        """A mask of the weights of normalisation layers."""
        return np.zeros_like(self.head)

    def configured(self, client: ClientSettings, held_out: float) -> Any:
        """This objective under the `client.*` settings, with the share `held_out` of its rows kept for validation."""
        return self

    def workspace(self, weights: Array, random: Generator) -> AbstractContextManager[Array]:
        """A float32 copy of `weights`, which the loop changes in place and passes to `gradient` for one round.

        A network can give its own memory here, and seed its dropout from `random`.
        """
        return nullcontext(weights.astype(np.float32))

    def validation_loss(self, weights: Array) -> tuple[float, int]:
        """The mean loss on rows before the cutoff that are not trained on, and their number."""
        raise NotImplementedError

    @property
    def buffers(self) -> Arrays:
        """State that training changes without a gradient. It is carried from round to round, and never sent."""
        return {}

    def load_buffers(self, buffers: Arrays) -> None:  # noqa: B027
        """Takes up the `buffers` of an earlier round; none stand for the initial ones."""

    def forecast_buffers(self, weights: Array) -> Arrays:
        """The buffers with which to forecast at `weights`."""
        return self.buffers


def optional(objective: Objective) -> Trainable:
    """The objective's optional parts, or their defaults if it has none."""
    return objective if isinstance(objective, Trainable) else _Defaults(objective)


class _Defaults(Trainable):
    def __init__(self, objective: Objective) -> None:
        self._objective = objective

    @property
    def head(self) -> Array:
        return self._objective.head

    def configured(self, client: ClientSettings, held_out: float) -> Objective:
        return self._objective
