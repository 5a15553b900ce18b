"""The windowed networks in PyTorch, and their loss."""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from fedcarbon.common.seeds import generator
from fedcarbon.models.windowed.windows import WindowExamples, WindowRows, band
from fedcarbon.state import Array
from fedcarbon.training.flat import FlatModule

if TYPE_CHECKING:
    from fedcarbon.models.windowed.neural import Neural

BATCH = 64  # origins
MOST_BATCHES = 40  # for each site and epoch
SIGNATURE_LAGS = 8


class Dense(nn.Sequential):
    def __init__(self, steps: int, components: int, hidden: int) -> None:
        super().__init__(nn.Flatten(), nn.Linear(steps * components, hidden), nn.ReLU())
        self.size = hidden


class Recurrent(nn.Module):
    """Its last state. A backward pass runs from the origin to the window's start, so it sees only the past too."""

    def __init__(self, steps: int, components: int, hidden: int, cell: Callable[..., nn.RNNBase]) -> None:
        super().__init__()
        self.cell = cell(components, hidden, batch_first=True)
        self.size = hidden * (1 + self.cell.bidirectional)

    def forward(self, window: Tensor) -> Tensor:
        states, hidden = self.cell(window)[0], self.cell.hidden_size
        return torch.cat([states[:, -1, :hidden], states[:, 0, hidden:]], dim=-1)


ENCODERS: dict[str, Callable[[int, int, int], Dense | Recurrent]] = {
    "mlp": Dense,
    "lstm": partial(Recurrent, cell=nn.LSTM),
    "bilstm": partial(Recurrent, cell=partial(nn.LSTM, bidirectional=True)),
    "gru": partial(Recurrent, cell=nn.GRU),
}


class WindowNetwork(FlatModule):
    """The window is read once for all of an origin's leads. Each band of leads has an output of its own."""

    def __init__(self, encoder: Dense | Recurrent, context: int, ahead: int, hidden: int, bands: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.from_origin = nn.Linear(encoder.size + context, 2 * hidden)
        self.from_lead = nn.Linear(ahead, 2 * hidden, bias=False)
        self.head = nn.Sequential(nn.ReLU(), nn.Linear(2 * hidden, bands))

    def forward(self, rows: WindowRows) -> Tensor:
        window, context, ahead, bands = map(self.tensor, (rows.window, rows.context, rows.ahead, band(rows.leads)))
        origin = self.from_origin(torch.cat([self.encoder(window), context], dim=-1))
        return self.head(origin[:, None] + self.from_lead(ahead)).gather(-1, bands[..., None])[..., 0]

    def predict(self, weights: Array, rows: WindowRows) -> Array:
        with self.using(weights), torch.no_grad():
            return self(rows).cpu().numpy()


def network(encoder: str, hidden: int, rows: WindowRows) -> WindowNetwork:
    """One for all the sites in a process, each of which loads its own weights."""
    sizes = rows.context.shape[-1], rows.ahead.shape[-1], hidden, int(band(rows.leads[0, -1])) + 1
    return _network(encoder, rows.window.shape[1:], sizes)


@cache
def _network(encoder: str, window: tuple[int, int], sizes: tuple[int, int, int, int]) -> WindowNetwork:
    with torch.random.fork_rng(devices=[]):
        return WindowNetwork(ENCODERS[encoder](*window, sizes[2]), *sizes)


class AbsoluteError:
    weight_decay = 0.1

    def __init__(self, model: "Neural", examples: WindowExamples, sites: int, seed: int) -> None:
        self.learning_rate, self.rows = model.learning_rate, len(examples.targets)
        self._examples, self._seed = examples, seed
        self._draws = math.ceil(model.epochs * min(self.rows, sites * BATCH * MOST_BATCHES))
        self._network = network(model.encoder, model.hidden, examples.rows)

    @property
    def head(self) -> Array:
        return self._network.head_mask()

    @property
    def signature(self) -> Array:
        """How the next move goes with each of the latest values."""
        window = self._examples.rows.window.sum(axis=-1)[:, -SIGNATURE_LAGS:]
        return np.nan_to_num(self._examples.targets[:, 0]) @ window / self.rows

    def initial_weights(self) -> Array:
        return self._network.initial_weights(generator(self._seed, "weights"))

    def batches(self, random: np.random.Generator) -> Iterator[Array]:
        drawn = np.resize(random.permutation(self.rows), self._draws)
        return iter(np.array_split(drawn, math.ceil(self._draws / BATCH)))

    def gradient(self, weights: Array, batch: Array) -> tuple[float, Array]:
        def loss() -> Tensor:
            targets = self._network.tensor(self._examples.targets[batch])
            misses, known = self._network(self._examples.rows[batch]) - targets.nan_to_num(), targets.isfinite()
            return (misses.abs() * known).sum() / known.sum().clamp(min=1)

        return self._network.loss_and_gradient(weights, loss)
