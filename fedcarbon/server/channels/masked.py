"""`privacy=secagg`. A site answers with the shapes of its arrays, and holds the arrays for the secure sum."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fedcarbon.aggregation.messages import PrivacySpec, Score, Step, Train
from fedcarbon.privacy.fixed_point import Layout
from fedcarbon.privacy.secure_sum import Total, secure_sum
from fedcarbon.privacy.settings import SecAgg
from fedcarbon.server.channels.clear import Channel, Gathered
from fedcarbon.state import Arrays
from fedcarbon.strategies.base import EVERYONE, Strategy, Update


@dataclass(frozen=True)
class MaskedChannel(Channel):
    privacy: SecAgg

    def add_up(self, step: Step | Score, names: Sequence[str]) -> Arrays:
        terms = self.at.terms(step.name)
        sent = {name: reply.arrays for name, reply in self.federation.ask_all(step, names, terms).items()}
        total = self.total(terms, sent, len(names), shapes=None)
        return total.sums if total else {}

    def gather(self, number: int, broadcasts: Mapping[str, Arrays], asked: int, strategy: Strategy) -> Gathered:
        terms = self.at.terms(f"round {number}")
        replies = self.federation.ask({name: Train(number, broadcast) for name, broadcast in broadcasts.items()}, terms)
        shapes = {"delta": self.at.state["weights"].shape, "rows": (), "loss": ()}
        total = self.total(terms, {name: reply.arrays for name, reply in replies.items()}, asked, shapes)
        if not total or not total.sums["rows"] > 0:
            return Gathered({}, 0, np.nan)
        delta, loss = (total.sums[key] / total.sums["rows"] for key in ("delta", "loss"))
        return Gathered({EVERYONE: Update.bare({"delta": delta})}, total.sites, float(loss))

    def total(self, terms: PrivacySpec, sent: Mapping[str, Arrays], asked: int, shapes: Layout | None) -> Total | None:
        def opening() -> None:
            self.at.opened.append(terms.release)
            self.save()

        if terms.release in self.at.opened:
            self.at.ledger.note(f"{terms.release}: interrupted as its masks came off, and so not summed a second time")
            return None
        # Arrays of these shapes that take no memory, for the usual check.
        blanks = {name: _blanks(arrays) for name, arrays in sent.items()}
        outlines = {
            name: {key: blank.shape for key, blank in blanks[name].items()}
            for name in self.federation.sound(blanks, shapes)
        }
        threshold = self.privacy.least(asked)
        if not (total := secure_sum(self.federation, terms, outlines, threshold, opening)):
            self.at.ledger.note(f"{terms.release}: no secure sum, which needs {threshold} sites (privacy.threshold)")
        return total


def _blanks(shapes: Arrays) -> Arrays:
    try:
        return {key: np.broadcast_to(0.0, tuple(shape)) for key, shape in shapes.items()}
    except (TypeError, ValueError):
        return {"": np.array(np.nan)}  # which is refused
