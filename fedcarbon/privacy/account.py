"""What a shared model has cost its sites. It is saved with the model, so that `update` goes on from it."""

from collections.abc import Mapping
from dataclasses import dataclass

from fedcarbon.common.errors import UserError
from fedcarbon.privacy.accountant import cost_of, epsilon_of
from fedcarbon.privacy.settings import DP, Noise, Privacy, SecAgg

CRUMB = 1e-3  # of the budget; less would buy nothing but noise


@dataclass(frozen=True)
class Account:
    secagg: bool = False
    noise: Noise | None = None
    delta: float | None = None
    spent: float = 0.0  # the summed cost of all releases

    @classmethod
    def of(cls, privacy: Privacy, spent: float = 0.0) -> "Account":
        masked = isinstance(privacy, SecAgg)
        return cls(masked, privacy.noise, privacy.delta, spent) if isinstance(privacy, DP) else cls(masked)

    @property
    def epsilon(self) -> float | None:
        return epsilon_of(self.spent, self.delta) if self.delta else None

    def check(self, privacy: Privacy) -> None:
        """A bound is for a model's whole life: it can neither be claimed afterwards nor be dropped."""
        if Account.of(privacy, self.spent) != self:
            raise UserError("privacy, its noise and its delta are fixed by the saved run; leave them out, or run anew")

    def allot(self, privacy: DP, shares: Mapping[str, float]) -> dict[str, float]:
        """What is left of the budget, in proportion to `shares`."""
        budget = cost_of(privacy.epsilon, privacy.delta)
        if (left := budget - self.spent) < CRUMB * budget:
            return {}
        return {name: left * share / sum(shares.values()) for name, share in shares.items() if share}
