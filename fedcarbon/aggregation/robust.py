"""What a robust strategy does in the summed stages: sites far from the rest are left out of the sum.

A median of each value would not do there. A stage's arrays belong together, like the two sides of a regression's normal
equations, and a sum over any set of sites keeps them so.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from fedcarbon.aggregation.federation import Federation
from fedcarbon.aggregation.path import Exchange, Proceed
from fedcarbon.aggregation.reducers import Result
from fedcarbon.aggregation.stage import ROUNDS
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


@dataclass(frozen=True)
class WithoutOutliers:
    """A step at the server, for sites whose arrays it can see."""

    federation: Federation

    def __call__(self, exchange: Exchange, proceed: Proceed) -> Result:
        def combine(checked: Exchange, valid: Mapping[str, Arrays]) -> object:
            far = outliers(valid)
            for site in far:
                self.federation.ledger.note(f"{site}: its statistics were far from the others', and were left out")
            return exchange.combine(checked, {site: arrays for site, arrays in valid.items() if site not in far})

        # In a round the strategy itself is the robust rule.
        applies = exchange.stage.any_sites and exchange.stage.name != ROUNDS.name
        return proceed(replace(exchange, combine=combine) if applies else exchange)
