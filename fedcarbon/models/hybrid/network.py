"""An LSTM with causal attention, run once along a series so that every step is an origin."""

from functools import cache

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from fedcarbon.models.hybrid.model import ATTENTION_SIZE
from fedcarbon.state import Array
from fedcarbon.training.flat import FlatModule

ATTENTION_SPAN = 28  # steps
_LATELY = 84  # steps, over which attention is averaged for the report
_QUERIES = 256  # at a time, which keeps attention linear in the length


class AttentionLstm(FlatModule):
    def __init__(self, step_inputs: int, lead_inputs: int, hidden: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(step_inputs, hidden, batch_first=True)
        self.attention = nn.Linear(hidden, 3 * ATTENTION_SIZE)
        self.from_origin = nn.Linear(hidden + ATTENTION_SIZE + step_inputs, 2 * hidden)
        self.from_lead = nn.Linear(lead_inputs, 2 * hidden, bias=False)
        self.head = nn.Sequential(nn.ReLU(), nn.Linear(2 * hidden, hidden), nn.ReLU(), nn.Linear(hidden, 2))

    def encode(self, sequence: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From (batch, steps, inputs): each origin's encoding, what attention gathered for it, and the LSTM's state."""
        states, _ = self.lstm(sequence)
        query, key, value = self.attention(states).chunk(3, dim=-1)
        pieces = []
        for start in range(0, sequence.shape[1], _QUERIES):
            asked, seen = slice(start, start + _QUERIES), slice(max(0, start - ATTENTION_SPAN), start + _QUERIES)
            mask = _recent(query[:, asked].shape[1], key[:, seen].shape[1], key.device)
            pieces.append(scaled_dot_product_attention(query[:, asked], key[:, seen], value[:, seen], mask))
        attended = torch.cat(pieces, dim=1)
        return self.from_origin(torch.cat([states, attended, sequence], dim=-1)), attended, states

    def decode(self, encodings: Tensor, inputs: Tensor) -> Tensor:
        """From (..., size) and (..., leads, inputs): (..., leads, 2), the median and the log width of the error."""
        return self.head(encodings.unsqueeze(-2) + self.from_lead(inputs))

    def read(self, weights: Array, sequence: Array) -> tuple[Array, ...]:
        """For one whole series: the encodings, what attention gathered, and its recent shares by steps back."""
        with self.using(weights), torch.no_grad():
            encodings, attended, states = (part[0] for part in self.encode(self.tensor(sequence)[None]))
            return tuple(part.cpu().numpy() for part in (encodings, attended, self._shares(states)))

    def predict(self, weights: Array, encodings: Array, inputs: Array) -> Array:
        with self.using(weights), torch.no_grad():
            return self.decode(self.tensor(encodings), self.tensor(inputs)).cpu().numpy()

    def _shares(self, states: Tensor) -> Tensor:
        query, key, _ = self.attention(states[-_LATELY - ATTENTION_SPAN :]).chunk(3, dim=-1)
        query, each = query[-_LATELY:], torch.eye(len(key), device=key.device)
        shares = scaled_dot_product_attention(query, key, each, _recent(len(query), len(key), key.device))
        ages = range(ATTENTION_SPAN)
        return torch.stack([shares.diagonal(len(key) - len(query) - age).sum() for age in ages]) / len(query)


@cache
def network(step_inputs: int, lead_inputs: int, hidden: int) -> AttentionLstm:
    """One for all the sites in a process, each of which loads its own weights."""
    with torch.random.fork_rng(devices=[]):
        return AttentionLstm(step_inputs, lead_inputs, hidden)


@cache
def _recent(queries: int, keys: int, device: torch.device) -> Tensor:
    """Which keys a query may see, where the last of each are the same step."""
    age = torch.arange(keys - queries, keys)[:, None] - torch.arange(keys)
    return ((age >= 0) & (age < ATTENTION_SPAN)).to(device)
