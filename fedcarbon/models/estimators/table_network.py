"""Networks for a table's rows. Saved weights depend on these shapes, so a new shape needs a new name."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from fedcarbon.state import Array
from fedcarbon.training.flat import FlatModule

STEPS = 8  # a row is no sequence, so the sequence models read it in at most this many pieces


class _Pieces(nn.Module):
    """Runs a layer along the pieces of a row, and hands on what it says at each."""

    def __init__(self, layer: Callable[[int, int], nn.Module], inputs: int, size: int) -> None:
        super().__init__()
        self.width = math.ceil(inputs / STEPS)
        self.layer = layer(self.width, size)
        self.outputs = size * math.ceil(inputs / self.width)

    def forward(self, x: Tensor) -> Tensor:
        pieces = nn.functional.pad(x, (0, -x.shape[1] % self.width)).unflatten(1, (-1, self.width))
        return self.layer(pieces)[0].flatten(1)


class _Convolution(nn.Module):
    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.filters = nn.Conv1d(width, size, 3, padding=1)

    def forward(self, pieces: Tensor) -> tuple[Tensor]:
        return (self.filters(pieces.transpose(1, 2)).relu(),)


_LAYERS: dict[str, Callable[[int, int], nn.Module]] = {
    "convolution": _Convolution,
    "rnn": partial(nn.RNN, batch_first=True),
    "gru": partial(nn.GRU, batch_first=True),
    "lstm": partial(nn.LSTM, batch_first=True),
}


class TableNetwork(FlatModule):
    """A body, dense layers, and a straight line from the inputs."""

    def __init__(self, body: str, inputs: int, sizes: Sequence[int]) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            first = [_Pieces(_LAYERS[body], inputs, sizes[0])] if body in _LAYERS else []
            widths = [first[0].outputs, *sizes[1:]] if first else [inputs, *sizes]
            dense = [layer for shape in pairwise(widths) for layer in (nn.Linear(*shape), nn.ReLU())]
            self.body = nn.Sequential(*first, *dense)
            self.head = nn.Linear(widths[-1] + inputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(torch.cat([self.body(x), x], dim=1))[:, 0]

    def gradient(self, weights: Array, x: Array, y: Array) -> tuple[float, Array]:
        """Of the mean squared error."""
        return self.loss_and_gradient(weights, lambda: nn.functional.mse_loss(self(self.tensor(x)), self.tensor(y)))

    def predict(self, weights: Array, x: Array) -> Array:
        with self.using(weights), torch.no_grad():
            return self(self.tensor(x.astype(np.float32))).cpu().numpy().astype(float)
