"""Named arrays as one vector of integers modulo 2^64, which add up exactly and in any order.

Each value takes two words, its whole part and its fraction, so that one scale serves both large sums of products and
small updates. The vector ends with a zero, which shows whether the masks of a secure sum have cancelled.
"""

import math
from collections.abc import Mapping

import numpy as np

from fedcarbon.common.errors import UserError
from fedcarbon.state import Array, Arrays

Layout = Mapping[str, tuple[int, ...]]  # the shape of each array, by name
SCALE = 2**43  # the bound on a value, and one over its resolution; it leaves room for the sum of a million sites


def check(arrays: Arrays) -> None:
    """Raises `UserError` for a value that cannot be encoded. Clipping it would give a wrong sum without a word."""
    if not all((np.abs(array) < SCALE).all() for array in arrays.values()):
        raise UserError(f"a value is not finite or beyond {SCALE:.0e}, so it was kept out of the secure sum")


def length(layout: Layout) -> int:
    """The number of words in the vector of `layout`."""
    return 2 * sum(math.prod(shape) for shape in layout.values()) + 1


def encode(arrays: Arrays, layout: Layout) -> Array:
    """The arrays that `layout` names, in its order, as a vector of uint64."""
    check(arrays)
    values = np.concatenate([arrays[key].ravel() for key in layout], dtype=np.float64)
    whole = np.rint(values)
    return np.r_[whole, np.rint((values - whole) * SCALE), 0].astype(np.int64).view(np.uint64)


def decode(vector: Array, layout: Layout) -> Arrays | None:
    """The arrays in a sum of encoded vectors, or `None` if it is still masked."""
    if vector[-1]:
        return None
    whole, fraction = vector[:-1].view(np.int64).reshape(2, -1)
    ends = np.cumsum([math.prod(shape) for shape in layout.values()])
    pieces = np.split(whole + fraction / SCALE, ends[:-1])
    return {key: piece.reshape(shape) for (key, shape), piece in zip(layout.items(), pieces, strict=True)}
