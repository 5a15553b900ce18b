"""`privacy=none`, and the contract of a channel."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fedcarbon.aggregation.federation import Federation
from fedcarbon.aggregation.messages import Score, Step, Train
from fedcarbon.server.checkpoint import Checkpoint
from fedcarbon.state import Arrays, summed
from fedcarbon.strategies.base import Strategy, Updates, shares


@dataclass(frozen=True)
class Gathered:
    """A round's updates. Where the server may know only their mean, that is the one update."""

    updates: Updates
    sites: int
    loss: float | None


@dataclass(frozen=True)
class Channel:
    federation: Federation
    at: Checkpoint
    save: Callable[[], None]

    def add_up(self, step: Step | Score, names: Sequence[str]) -> Arrays:
        """Sums the sites' statistics by name. A site sends only the names that it has."""
        sent = {name: reply.arrays for name, reply in self.federation.ask_all(step, names).items()}
        return summed(sent[name] for name in self.federation.sound(sent, shapes=None))

    def gather(self, number: int, broadcasts: Mapping[str, Arrays], asked: int, strategy: Strategy) -> Gathered:
        """`broadcasts` are for those of the `asked` sites that can be reached."""
        replies = self.federation.ask({name: Train(number, broadcast) for name, broadcast in broadcasts.items()})
        sent = {name: reply.arrays for name, reply in replies.items()}
        updates = {name: replies[name] for name in self.federation.sound(sent, strategy.shapes(self.at.state))}
        loss = (shares(updates) * [update.loss for update in updates.values()]).sum() if updates else np.nan
        return Gathered(updates, len(updates), float(loss))
