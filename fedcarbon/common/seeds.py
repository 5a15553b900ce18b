"""Randomness that depends only on the seed and on what it is for, never on the order of work."""

import hashlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from numpy.random import Generator


def generator(seed: int, *purpose: object) -> "Generator":
    from numpy.random import default_rng  # late, as settings import this, and a mistyped key should not wait for NumPy

    digest = hashlib.sha256(repr((seed, *map(str, purpose))).encode()).digest()
    return default_rng(int.from_bytes(digest))
