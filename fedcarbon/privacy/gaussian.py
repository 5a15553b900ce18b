"""The Gaussian mechanism: clip, then add noise."""

import math
import os

import numpy as np
from scipy.special import ndtri

from fedcarbon.state import Array, Arrays


def clipped(arrays: Arrays, bound: float) -> Arrays:
    """Scales the arrays down so that their joint Euclidean norm is at most `bound`.

    A value that is not finite becomes zero, since a refusal would reveal something of the data.
    """
    finite = {key: np.nan_to_num(array.astype(np.float64), posinf=0, neginf=0) for key, array in arrays.items()}
    with np.errstate(over="ignore"):
        length = math.sqrt(sum(np.sum(array**2) for array in finite.values()))
    return {key: array * (bound / max(length, bound)) for key, array in finite.items()}


def deviation(bound: float, cost: float) -> float:
    """The standard deviation of the noise with which a release of norm `bound` has this `cost`.

    The sensitivity is twice the bound, since other data could reverse the clipped vector.
    """
    return 2 * bound / math.sqrt(cost)


def noised(arrays: Arrays, sigma: float) -> Arrays:
    """Adds Gaussian noise of standard deviation `sigma`, and rounds to float32.

    The rounding drops the last bits of each sum, whose pattern could betray the value under the noise.
    """
    return {key: np.asarray(array + sigma * _normal(array.shape), np.float32) for key, array in arrays.items()}


def _normal(shape: tuple[int, ...]) -> Array:
    """Standard normal draws from the system's randomness, since a generator could be worked out from its output."""
    bits = np.frombuffer(os.urandom(8 * math.prod(shape)), np.uint64) >> np.uint64(12)
    return ndtri((bits + 0.5) / 2**52).reshape(shape)
