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


def losses_and_slopes(name: str, outputs: Array, targets: Array) -> tuple[list[float], Array]:
    """Each site's mean loss over its targets that are not NaN, and its derivative by each of the `outputs`.

    The first axis of `outputs` and `targets` is for the sites.
    """
    misses, unknown = (outputs - targets).reshape(len(targets), -1), np.isnan(targets).reshape(len(targets), -1)
    misses[unknown] = 0
    known = np.maximum(unknown.shape[1] - unknown.sum(axis=1), 1)
    losses, slopes = _LOSSES[name](misses)
    return (losses.sum(axis=1) / known).tolist(), (slopes / known.astype(np.float32)[:, None]).reshape(targets.shape)
