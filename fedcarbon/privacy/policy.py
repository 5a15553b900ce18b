"""The least that a site demands of any run. It is set at the site, and no message can change it."""

from dataclasses import dataclass
from typing import get_args

from fedcarbon.common.errors import UserError
from fedcarbon.privacy.accountant import cost_of, within
from fedcarbon.privacy.settings import DP, Delta, Epsilon, Noise, Privacy, SecAgg


@dataclass(frozen=True)
class Policy:
    epsilon: Epsilon | None = None  # for all runs together
    delta: Delta = 1e-5
    noise: Noise | None = None  # the most trusting kind that is accepted; with a budget, "site" unless it is set
    secagg: bool = False
    nowcast: bool = False  # whether its surprises may go into the factors that correct late sites

    def admit(self, privacy: Privacy) -> None:
        if self.secagg and not isinstance(privacy, SecAgg):
            raise UserError("this site's policy demands secure aggregation; use privacy=secagg or privacy=secagg_dp")
        if not (self.epsilon or self.noise):
            return
        if not isinstance(privacy, DP):
            raise UserError("this site's policy demands differential privacy; use privacy=dp or privacy=secagg_dp")
        kinds, least = get_args(Noise), self.noise or "site"
        if kinds.index(privacy.noise) < kinds.index(least):
            raise UserError(f"this site's policy refuses privacy.noise={privacy.noise}; set privacy.noise={least}")
        if not self.allows(cost_of(privacy.epsilon, privacy.delta)):
            raise UserError(f"this site's policy allows {self.bound} in all; lower privacy.epsilon")

    def allows(self, cost: float) -> bool:
        return not self.epsilon or within(cost, self.epsilon, self.delta)

    @property
    def bound(self) -> str:
        return f"epsilon={self.epsilon:g} at delta={self.delta:g}"
