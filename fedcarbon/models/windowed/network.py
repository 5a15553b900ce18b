"""The built-in windowed networks in PyTorch."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import vector_to_parameters

from fedcarbon.training.flat import small_start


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


class WindowNetwork(nn.Module):
    """The window is read once for all of an origin's leads. Each band of leads has an output of its own."""

    def __init__(
        self, encoder: Dense | Recurrent, context: int, ahead: int, hidden: int, bands: int, random: np.random.Generator
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.from_origin = nn.Linear(encoder.size + context, 2 * hidden)
        self.from_lead = nn.Linear(ahead, 2 * hidden, bias=False)
        self.head = nn.Sequential(nn.ReLU(), nn.Linear(2 * hidden, bands))
        vector_to_parameters(torch.from_numpy(small_start(self, random)), self.parameters())

    def forward(self, window: Tensor, context: Tensor, ahead: Tensor, bands: Tensor) -> Tensor:
        """From the arrays of `WindowRows`, with each lead's band in place of the lead, to (origins, leads)."""
        origin = self.from_origin(torch.cat([self.encoder(window), context], dim=-1))
        return self.head(origin[:, None] + self.from_lead(ahead)).gather(-1, bands[..., None])[..., 0]
