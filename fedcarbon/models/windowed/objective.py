"""A windowed network's loss on a participant's examples."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fedcarbon.job import ClientSettings
from fedcarbon.models.windowed.windows import WindowExamples
from fedcarbon.state import Array, Arrays
from fedcarbon.training.lockstep import together
from fedcarbon.training.losses import losses_and_slopes
from fedcarbon.training.objective import Trainable

if TYPE_CHECKING:
    from fedcarbon.training.module import Wrapped

BATCH = 64  # origins
SIGNATURE_LAGS = 8
NORMALIZING_ROWS = 2048  # the most on which running statistics are measured


@dataclass(frozen=True)
class Split:
    """Rows for training and for validation, as positions among a participant's examples.

    Attributes:
        targets: (origins, leads). A training row's target is NaN if it falls after the first validation origin.
    """

    training: Array
    validation: Array
    targets: Array

    @classmethod
    def of(cls, examples: WindowExamples, sizes: Sequence[int], share: float) -> "Split":
        """Holds out the latest `share` of each site's origins. `sizes` says how many examples each site has."""
        if not share:
            return cls(np.arange(sum(sizes)), np.arange(0), examples.targets)
        # Rows to the site's first validation origin. Across a gap there are more steps, so this errs on the safe side.
        left = np.concatenate([max(size - 1 - math.ceil(share * size), 1) - np.arange(size) for size in sizes])
        late = (left[:, None] > 0) & (examples.rows.leads > left[:, None])
        return cls(np.flatnonzero(left > 0), np.flatnonzero(left <= 0), np.where(late, np.nan, examples.targets))


@dataclass
class WindowObjective(Trainable):
    """The `Objective` of every windowed network.

    Attributes:
        inputs: What the network is given, with a row for each of the `examples`.
        sizes: The number of examples of each of the participant's sites.
        longest_epoch: The most origins of one site in an epoch, unless `client.epochs` is set.
        held_out: The share of each site's origins that is kept for validation.
    """

    network: "Wrapped"
    examples: WindowExamples
    inputs: tuple[Array, ...]
    sizes: Sequence[int]
    learning_rate: float
    weight_decay: float
    epochs: float
    longest_epoch: float = math.inf
    batch: int = BATCH
    loss: str = "mae"
    held_out: float = 0.0
    rows: int = field(init=False)

    def __post_init__(self) -> None:
        self._split = Split.of(self.examples, self.sizes, self.held_out)
        self.rows = len(self._split.training)

    def configured(self, client: ClientSettings, held_out: float) -> "WindowObjective":
        made = replace(self, batch=client.batch or self.batch, loss=client.loss or self.loss, held_out=held_out)
        if client.epochs:
            made.epochs, made.longest_epoch = client.epochs, math.inf
        return made

    @property
    def head(self) -> Array:
        return self.network.personal

    @property
    def normalization(self) -> Array:
        return self.network.normalization

    @cached_property
    def signature(self) -> Array:
        """How the next move goes with each of the latest values."""
        window = self.examples.rows.window[self._split.training, -SIGNATURE_LAGS:].sum(axis=-1)
        return np.nan_to_num(self._split.targets[self._split.training, 0]) @ window / self.rows

    def initial_weights(self) -> Array:
        return self.network.initial.copy()

    def batches(self, random: np.random.Generator) -> Iterator[Array]:
        """Of nearly equal sizes, so that no small last batch upsets a normalisation layer."""
        draws = math.ceil(self.epochs * min(self.rows, len(self.sizes) * self.longest_epoch))
        epochs = [random.permutation(self._split.training) for _ in range(math.ceil(draws / self.rows))]
        return iter(np.array_split(np.concatenate(epochs)[:draws], math.ceil(draws / self.batch)))

    def workspace(self, weights: Array, random: np.random.Generator) -> AbstractContextManager[Array]:
        if self._joins_cohort:
            return nullcontext(weights.astype(np.float32))
        return self.network.training_at(weights, random)

    def gradient(self, weights: Array, batch: Array) -> tuple[float, Array]:
        """Within `workspace`."""
        step = weights, [one.take(batch, 0) for one in self.inputs], self._split.targets.take(batch, 0), self.loss
        if self._joins_cohort:
            return together(self.network.gradients.many, (len(batch), self.loss), step)
        return self.network.gradients.one(step)

    @cached_property
    def _joins_cohort(self) -> bool:
        """Whether its steps may be computed with other sites'. A participant that holds several sites is alone."""
        sample = [one[:2] for one in self.inputs]
        return len(self.sizes) == 1 and self.network.gradients.is_stateless(self.network.initial, sample)

    @np.errstate(over="ignore", invalid="ignore")
    def validation_loss(self, weights: Array) -> tuple[float, int]:
        rows, trained = self._split.validation, self.buffers
        outputs = self.network.predict(weights, self.forecast_buffers(weights), [one[rows] for one in self.inputs])
        self.load_buffers(trained)
        return losses_and_slopes(self.loss, outputs[None], self._split.targets[None, rows])[0][0], len(rows)

    @property
    def buffers(self) -> Arrays:
        return self.network.read_buffers()

    def load_buffers(self, buffers: Arrays) -> None:
        self.network.write_buffers(buffers)

    def forecast_buffers(self, weights: Array) -> Arrays:
        buffers = self.buffers
        if not buffers:
            return {}
        rows = self._split.training[:: math.ceil(self.rows / NORMALIZING_ROWS)]
        return self.network.renormalized(weights, buffers, [one[rows] for one in self.inputs])
