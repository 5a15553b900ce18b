"""The network's loss on a participant's examples."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from fedcarbon.common.seeds import generator
from fedcarbon.job import Task
from fedcarbon.models.hybrid.examples import LEADS_PER_ORIGIN, ResidualExamples
from fedcarbon.models.hybrid.model import Hybrid
from fedcarbon.models.hybrid.network import network
from fedcarbon.state import Array

STRETCH, WARM_UP = 56, 8  # steps in a training sequence, and those of them that only start the LSTM
BATCH = 8  # sequences
MOST_BATCHES = 10  # for each site and epoch
_QUANTILES = np.array([[0.1, 0.5, 0.9], [-1.5, 0.0, 1.5]], np.float32)  # levels, and offsets in mean absolute errors
Batch = tuple[Array, ...]


class NetworkObjective:
    weight_decay = 0.5

    def __init__(self, model: Hybrid, task: Task, examples: Sequence[ResidualExamples], signature: Array) -> None:
        self.learning_rate = model.learning_rate
        self.rows = sum(len(site.sequence) for site in examples)
        self.signature = signature
        self._examples, self._seed = examples, task.seed
        # With fewer leads there is less to learn from each origin.
        self._epochs = model.epochs * math.sqrt(examples[0].leads.shape[1] / LEADS_PER_ORIGIN)
        self._network = network(examples[0].sequence.shape[-1], examples[0].inputs.shape[-1], model.width(task))

    @property
    def head(self) -> Array:
        return self._network.head_mask()

    def initial_weights(self) -> Array:
        return self._network.initial_weights(generator(self._seed, "weights"))

    def batches(self, random: np.random.Generator) -> Iterator[Batch]:
        """Stretches from all the participant's sites, mixed."""
        drawn = [self._draw(site, random) for site in self._examples]
        tables = [np.concatenate(arrays) for arrays in zip(*drawn, strict=True)]
        for chosen in np.array_split(random.permutation(len(tables[0])), math.ceil(len(tables[0]) / BATCH)):
            yield tuple(table[chosen] for table in tables)

    def gradient(self, weights: Array, batch: Batch) -> tuple[float, Array]:
        return self._network.loss_and_gradient(weights, lambda: self._loss(batch))

    def _loss(self, batch: Batch) -> torch.Tensor:
        """The pinball loss of the median and of an 80% band around it."""
        sequence, inputs, targets, usable, levels, offsets = map(self._network.tensor, (*batch, *_QUANTILES))
        output = self._network.decode(self._network.encode(sequence)[0][:, WARM_UP:], inputs)
        misses = targets[..., None] - output[..., :1] - offsets * output[..., 1:].clamp(-3, 3).exp()
        pinball = misses * (levels - (misses < 0).float())
        return (pinball.sum(dim=-1) * usable).sum() / usable.sum().clamp(min=1)

    def _draw(self, site: ResidualExamples, random: np.random.Generator) -> tuple[Array, ...]:
        steps, scored = len(site.sequence), STRETCH - WARM_UP
        count = math.ceil(self._epochs * min(steps / scored, BATCH * MOST_BATCHES))
        starts = random.integers(-scored // 2, max(steps - scored // 2, 1), count).clip(0, max(steps - scored, 0))
        at = starts[:, None] + np.arange(-WARM_UP, scored)
        inside = (at >= 0) & (at < steps)
        at = at.clip(0, steps - 1)
        origins = at[:, WARM_UP:]
        usable = site.training[origins] & inside[:, WARM_UP:, None]
        sequence, inputs = site.sequence[at].astype(np.float32), site.inputs[origins].astype(np.float32)
        return sequence * inside[..., None], inputs, np.nan_to_num(site.targets[origins]), usable
