"""Compression of a round's updates, under any strategy: the format on the wire, and the server's step.

Top-k (Stich et al., 2018) sends only the largest values, with their positions. Quantisation (Alistarh et al., 2017)
rounds each value at random to one of 2^bits even levels, without bias. Each array of the weights' size becomes bytes:

    [positions, if top] + [a float32 scale for each block of values, and their levels, if bits; else float32 values]
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fedcarbon.aggregation.messages import Contribution, Packing, Train
from fedcarbon.aggregation.path import Exchange, Proceed
from fedcarbon.aggregation.reducers import Result
from fedcarbon.common.seeds import generator
from fedcarbon.job import Compression
from fedcarbon.state import Array, Arrays

PACKED = "packed/"  # before the name of an array that travels as bytes
BLOCK = 256  # values that share a scale


@dataclass(frozen=True)
class Codec:
    """Turns vectors of `size` values into bytes, and back."""

    settings: Compression
    size: int

    def takes(self, array: Array) -> bool:
        """Whether this is an array to compress. A strategy's smaller arrays travel as they are."""
        return self.settings.active and array.shape == (self.size,) and array.dtype.kind == "f"

    def positions(self, values: Array) -> Array:
        """Of the values that are sent, ascending. NaN counts as the largest, so that the server can refuse it."""
        if not self.settings.top:
            return np.arange(self.size)
        return np.sort(np.argsort(np.abs(values), kind="stable")[-self._count :])

    @np.errstate(over="ignore", invalid="ignore")
    def pack(self, values: Array, random: np.random.Generator) -> Array:
        """From (size,) to bytes, as `uint8`."""
        positions, bits = self.positions(values), self.settings.bits
        sent = values[positions].astype(np.float32)
        pieces = [positions.astype(self._position_type)] if self.settings.top else []
        if bits:
            scales = np.maximum.reduceat(np.abs(sent), np.arange(0, len(sent), BLOCK))
            unit = np.nan_to_num(sent / np.repeat(scales, BLOCK)[: len(sent)])  # from -1 to 1
            levels = np.floor((unit + 1.0) / 2 * (2**bits - 1) + random.random(len(sent))).astype(np.int64)
            pieces += [scales, np.packbits((levels[:, None] >> np.arange(bits)) & 1)]
        else:
            pieces.append(sent)
        return np.concatenate([piece.view(np.uint8) for piece in pieces])

    @np.errstate(over="ignore", invalid="ignore")
    def unpack(self, packed: Array) -> Array | None:
        """From bytes to (size,), or `None` if they are not in this format."""
        if packed.dtype != np.uint8 or packed.shape != (sum(self._lengths),):
            return None
        places, floats, levels = (piece.tobytes() for piece in np.split(packed, np.cumsum(self._lengths)[:-1]))
        positions = np.frombuffer(places, self._position_type) if self.settings.top else np.arange(self.size)
        if positions.max() >= self.size:
            return None
        sent, bits = np.frombuffer(floats, np.float32), self.settings.bits
        if bits:
            digits = np.unpackbits(np.frombuffer(levels, np.uint8), count=self._count * bits).reshape(-1, bits)
            unit = 2 * (digits @ 2 ** np.arange(bits)) / (2**bits - 1) - 1
            sent = unit * np.repeat(sent, BLOCK)[: self._count]
        values = np.zeros(self.size, np.float32)
        values[positions] = sent
        return values

    @property
    def _count(self) -> int:
        return max(1, round((self.settings.top or 1) * self.size))

    @property
    def _position_type(self) -> np.dtype:
        return np.min_scalar_type(self.size - 1)

    @property
    def _lengths(self) -> tuple[int, int, int]:
        """The bytes of the positions, the floats and the levels."""
        positions, bits = self._count * self._position_type.itemsize * bool(self.settings.top), self.settings.bits
        if not bits:
            return positions, 4 * self._count, 0
        return positions, 4 * math.ceil(self._count / BLOCK), math.ceil(self._count * bits / 8)


@dataclass(frozen=True)
class Compressed:
    """The server's step: asks the sites to compress their updates, and expands them before they are checked."""

    settings: Compression
    seed: int
    phase: Callable[[], Any]  # gives the name of the present one

    def __call__(self, exchange: Exchange, proceed: Proceed) -> Result:
        rounds = {site: request for site, request in exchange.requests.items() if isinstance(request, Train)}
        if not rounds:
            return proceed(exchange)
        codec = Codec(self.settings, next(iter(rounds.values())).broadcast["weights"].size)

        def decode(site: str, reply: Contribution) -> Arrays:
            expanded: Arrays = {}
            for key, array in exchange.decode(site, reply).items():
                values = codec.unpack(array) if key.startswith(PACKED) else None
                # What cannot be expanded keeps its name, which no schema has.
                expanded |= {key: array} if values is None else {key.removeprefix(PACKED): values}
            return expanded

        requests = {site: replace(one, packing=self._packing(site, one.round)) for site, one in rounds.items()}
        return proceed(replace(exchange, requests=requests, decode=decode))

    def _packing(self, site: str, number: int) -> Packing:
        seed = generator(self.seed, "compression", site, self.phase(), number).integers(10**8, 10**9)
        return Packing(self.settings, self.phase(), int(seed))
