"""Randomness that depends only on the seed and on what it is for, never on the order of work."""

import hashlib

import numpy as np


def generator(seed: int, *purpose: object) -> np.random.Generator:
    digest = hashlib.sha256(repr((seed, *map(str, purpose))).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))
