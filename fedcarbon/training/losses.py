"""The losses that `client.loss` names. Working them out in NumPy saves a third of a small network's step."""

from collections.abc import Callable

import numpy as np

from fedcarbon.state import Array


def _huber(misses: Array) -> tuple[Array, Array]:
    slopes = misses.clip(-1, 1)
    return slopes * (misses - slopes / 2), slopes


# From the misses to each one's loss and its derivative.
_LOSSES: dict[str, Callable[[Array], tuple[Array, Array]]] = {
    "mae": lambda misses: (np.abs(misses), np.sign(misses)),
    "mse": lambda misses: (misses**2, 2 * misses),
    "huber": _huber,
}


def loss_and_slope(name: str, outputs: Array, targets: Array) -> tuple[float, Array]:
    """The mean loss over the targets that are not NaN, and its derivative by each of the `outputs`."""
    misses, unknown = outputs - targets, np.isnan(targets)
    misses[unknown] = 0
    known = max(unknown.size - np.count_nonzero(unknown), 1)
    losses, slopes = _LOSSES[name](misses)
    return float(losses.sum()) / known, slopes / np.float32(known)
