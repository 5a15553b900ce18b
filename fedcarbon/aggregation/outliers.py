"""Finds the senders whose arrays are far from the others'."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from fedcarbon.state import Arrays

LIMIT = 3.0  # in typical distances from the median
LEAST_DISTANCE = 0.5  # as a share of the median's length, so that sites which agree closely do not exclude all others
FEWEST_TO_JUDGE = 3


def outliers(sent: Mapping[str, Arrays]) -> list[str]:
    """The senders of any array that is far from the median of its name, furthest first. They are fewer than half."""
    holders = defaultdict(list)
    for sender, arrays in sent.items():
        for key in arrays:
            holders[key].append(sender)
    worst = dict.fromkeys(sent, 0.0)
    for key, senders in holders.items():
        if len(senders) < FEWEST_TO_JUDGE:
            continue
        values = np.stack([sent[sender][key].ravel() for sender in senders], dtype=np.float64)
        median = np.median(values, axis=0)
        distances = np.sqrt(((values - median) ** 2).sum(axis=1))
        typical = max(np.median(distances), LEAST_DISTANCE * np.sqrt((median**2).sum()), 1e-30)
        for sender, distance in zip(senders, distances, strict=True):
            worst[sender] = max(worst[sender], distance / typical)
    far = sorted((sender for sender in worst if worst[sender] > LIMIT), key=lambda sender: -worst[sender])
    return far[: (len(sent) - 1) // 2]
