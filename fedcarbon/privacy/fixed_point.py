"""Named arrays as one vector of integers, for a secure sum.

Flower clips to one range without a word, and rounds at random. So it is given integers that pass through unchanged: a
whole part and a fraction for each value, which serves Gram matrices and small updates alike.
"""

import math
from collections.abc import Mapping

import numpy as np

from fedcarbon.common.errors import UserError
from fedcarbon.state import Array, Arrays

Layout = Mapping[str, tuple[int, ...]]
LARGEST = 2**29
LEVELS = 2 * LARGEST  # one for each integer; Flower holds them in 32 bits
MODULUS = 2**48  # room for the sum of 250,000 sites


def check(arrays: Arrays) -> None:
    if not all((np.abs(array) < LARGEST).all() for array in arrays.values()):
        raise UserError(f"a value is not finite or beyond {LARGEST:.0e}, so it was kept out of the secure sum")


def encode(arrays: Arrays, layout: Layout) -> Array:
    check(arrays)
    values = np.concatenate([arrays[key].reshape(math.prod(shape)) for key, shape in layout.items()], dtype=np.float64)
    whole = np.rint(values)
    return np.stack([whole, np.rint((values - whole) * LEVELS)])


def decode(integers: Array, layout: Layout) -> Arrays:
    ends = np.cumsum([math.prod(shape) for shape in layout.values()])
    pieces = np.split(integers[0] + integers[1] / LEVELS, ends[:-1])
    return {key: piece.reshape(shape) for (key, shape), piece in zip(layout.items(), pieces, strict=True)}
