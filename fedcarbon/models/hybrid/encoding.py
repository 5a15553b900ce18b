"""The network's pass along a series, and what the trees take from it."""

import numpy as np

from fedcarbon.job import Task
from fedcarbon.models.estimators.forest import binned
from fedcarbon.models.hybrid.model import ATTENTION_SIZE, Hybrid
from fedcarbon.state import Array


def tree_inputs(model: Hybrid, task: Task, sequence: Array, inputs: Array) -> int:
    """The number of the trees' columns, given the network's `sequence` and its `inputs` for each lead."""
    return sequence.shape[-1] + inputs.shape[-1] + (ATTENTION_SIZE if model.has_network(task) else 0)


class SeriesEncoding:
    def __init__(self, model: Hybrid, task: Task, weights: Array, sequence: Array) -> None:
        self._has_network, self._weights, self._sequence = model.has_network(task), weights, sequence
        self._width = model.width(task)
        self._encoded: tuple[Array, ...] = ()

    def attention(self) -> list[float]:
        """The share that each step back has lately been given, once `at` has been called."""
        return self._encoded[2].astype(float).round(4).tolist() if self._encoded else []

    def at(self, origins: Array, inputs: Array) -> tuple[Array, Array]:
        """The network's output (origins, leads, 2), and the trees' binned inputs (origins, leads, inputs).

        The trees see what the network attended to but not its forecast, which they would trust too much.
        """
        output, at_origin = np.zeros((*inputs.shape[:2], 2), np.float32), self._sequence[origins]
        if self._has_network:
            from fedcarbon.models.hybrid.network import network

            lstm = network(self._sequence.shape[-1], inputs.shape[-1], self._width)
            encodings, attended, _ = self._encoded = self._encoded or lstm.read(self._weights, self._sequence)
            output = lstm.predict(self._weights, encodings[origins], inputs)
            at_origin = np.hstack([at_origin, attended[origins]])
        return output, np.dstack([binned(inputs), np.repeat(binned(at_origin)[:, None], inputs.shape[1], axis=1)])
