"""What a shared model has cost its sites. It is saved with the model, so that `update` goes on from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from fedcarbon.aggregation.reducers import Result
from fedcarbon.aggregation.stage import ROUNDS, Stage
from fedcarbon.common.errors import UserError
from fedcarbon.privacy.accountant import cost_of, epsilon_of
from fedcarbon.privacy.settings import DP, Noise, Privacy, SecAgg

CRUMB = 1e-3  # of the budget; less would buy nothing but noise


@dataclass(frozen=True)
class Account:
    """The kind of privacy that a model has, and how much of its budget is spent."""

    secagg: bool = False
    noise: Noise | None = None
    delta: float | None = None
    spent: float = 0.0  # the summed cost of all releases

    @classmethod
    def of(cls, privacy: Privacy, spent: float = 0.0) -> "Account":
        """The account of a model under `privacy`, whose releases have cost `spent`."""
        masked = isinstance(privacy, SecAgg)
        return cls(masked, privacy.noise, privacy.delta, spent) if isinstance(privacy, DP) else cls(masked)

    @property
    def epsilon(self) -> float | None:
        """The epsilon spent, or `None` without differential privacy."""
        return epsilon_of(self.spent, self.delta) if self.delta else None

    def describe(self) -> dict[str, object]:
        """The account as `run.json` shows it, with the epsilon spent in place of its cost."""
        return {"epsilon": self.epsilon, "delta": self.delta, "noise": self.noise, "secagg": self.secagg}

    def check(self, privacy: Privacy) -> None:
        """Raises `UserError` unless the model may go on under `privacy`.

        Secure sums can be added. Nothing can be dropped, and differential privacy cannot be claimed afterwards.
        """
        if Account.of(privacy, self.spent) not in (self, replace(self, secagg=True)):
            raise UserError("privacy, its noise and its delta are fixed by the saved run; leave them out, or run anew")

    def allot(self, privacy: Privacy, stages: Sequence[Stage], rounds: int) -> dict[str, float]:
        """Shares out what is left of the budget. Returns the cost of each stage that gets any, and of each round."""
        if not isinstance(privacy, DP):
            return {}
        budget = cost_of(privacy.epsilon, privacy.delta)
        left = budget - self.spent
        shares = {stage.name: stage.privacy_share * (1 - privacy.network) for stage in stages}
        shares[ROUNDS.name] = privacy.network if ROUNDS in stages else 0.0
        if left < CRUMB * budget:
            return {}
        costs = {name: left * share / sum(shares.values()) for name, share in shares.items() if share}
        return {name: cost / rounds if name == ROUNDS.name else cost for name, cost in costs.items()}


@dataclass
class PrivacyState:
    """What the server's privacy steps keep in the checkpoint."""

    account: Account = field(default_factory=Account)
    costs: dict[str, float] = field(default_factory=dict)  # of each stage that is yet to come, and of a round
    charged: list[str] = field(default_factory=list)  # the releases that the account holds
    estimates: dict[str, Result] = field(default_factory=dict)  # what the stages have released, by stage
    opened: list[str] = field(default_factory=list)  # secure sums that a run of format 1 may already have unmasked
