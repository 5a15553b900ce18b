"""How many faulty sites a robust rule is to bear, and how many updates it needs for that."""

from dataclasses import dataclass
from typing import ClassVar

from pydantic import NonNegativeInt

from fedcarbon.common.errors import UserError
from fedcarbon.strategies.base import Strategy


@dataclass(frozen=True)
class Tolerant(Strategy):
    """A rule that bears f faulty updates among `per_fault` f + `spare`. It ignores row counts, which can be faked."""

    needs = "deltas"
    robust = True
    per_fault: ClassVar[int]
    spare: ClassVar[int]

    faulty: NonNegativeInt | None = None  # by default a quarter of a round's updates, or as many as the rule can bear

    def tolerated(self, updates: int) -> int:
        """f, the number of faulty updates to bear in a round with this many `updates`."""
        most = max(updates - self.spare, 0) // self.per_fault
        return min(updates // 4, most) if self.faulty is None else self.faulty

    def check(self, participants: int) -> None:
        faulty = self.tolerated(participants)
        if participants < (needed := self.per_fault * faulty + self.spare):
            fix = "lower strategy.faulty" if faulty else "train with more sites"
            raise UserError(
                f"{type(self).__name__} needs {needed} sites in a round to bear {faulty} faulty, "
                f"and has {participants}; {fix}, or use strategy=median"
            )
