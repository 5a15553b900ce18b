"""The least that a site demands of any run. It is set in the site's kit, and no message can change it."""

from dataclasses import dataclass
from typing import Annotated, Any, get_args

from pydantic import Field, model_validator

from fedcarbon.aggregation.messages import Request, ShareSurprises, Train
from fedcarbon.common.errors import UserError
from fedcarbon.privacy.accountant import cost_of, within
from fedcarbon.privacy.settings import DP, FEWEST_TO_MASK, Delta, Epsilon, Noise, Privacy, SecAgg

LEAST_WINDOW = 14  # steps


@dataclass(frozen=True)
class Policy:
    """A site's `policy.*` settings. By default it demands secure aggregation.

    Attributes:
        allow_clear: Whether it also answers runs without secure aggregation, and any test window.
        cohort: The fewest sites in a secure sum, and the fewest by which two sums of the same statistics may differ.
        window: The fewest steps in a test window, and the fewest by which two windows may differ.
        epsilon: Its budget of differential privacy at `delta`, for all runs together.
        noise: The most trusting kind of noise that it accepts. With a budget it is "site" unless it is set.
        nowcast: Whether its surprises may go into the factors that correct late sites.
    """

    allow_clear: bool = False
    cohort: Annotated[int, Field(ge=FEWEST_TO_MASK)] = FEWEST_TO_MASK
    window: Annotated[int, Field(ge=1)] | None = None
    epsilon: Epsilon | None = None
    delta: Delta = 1e-5
    noise: Noise | None = None
    nowcast: bool = False

    @model_validator(mode="before")
    @classmethod
    def _without_secagg(cls, given: Any) -> Any:
        """Every kit of format 1 says `secagg: false` unless its site changed that, so it is no choice to opt out."""
        return {key: value for key, value in given.items() if key != "secagg"} if isinstance(given, dict) else given

    def admit(self, privacy: Privacy, request: Request) -> None:
        """Raises `UserError` for a request that the site must not answer under this `privacy`."""
        if isinstance(request, ShareSurprises) and not self.nowcast:
            raise UserError("this site's policy does not share its surprises; only it can set policy.nowcast")
        if self.epsilon or self.noise:
            self._admit_noise(privacy)
        if self.allow_clear:
            return
        if not isinstance(privacy, SecAgg):
            secure = "secagg_dp" if isinstance(privacy, DP) else "secagg"
            raise UserError(
                f"this site's policy demands secure aggregation; use privacy={secure}, "
                "or have each site set policy.allow_clear in its kit.yaml"
            )
        # A server could stop all sites but one from training, and read that one's update from the sum.
        if isinstance(request, Train) and request.effort != 1:
            raise UserError("this site's policy refuses a part of a round")

    def least_window(self, steps: int) -> int:
        """The least window for a series of so many `steps`. By default a short series has a shorter one."""
        return self.window or min(LEAST_WINDOW, max(2, steps // 10))

    def allows(self, cost: float) -> bool:
        """Whether releases of this total `cost` are within the budget."""
        return not self.epsilon or within(cost, self.epsilon, self.delta)

    @property
    def bound(self) -> str:
        """The budget, in words."""
        return f"epsilon={self.epsilon:g} at delta={self.delta:g}"

    def _admit_noise(self, privacy: Privacy) -> None:
        kinds, least = get_args(Noise), self.noise or "site"
        if not isinstance(privacy, DP):
            raise UserError(
                f"this site's policy demands differential privacy; use privacy=secagg_dp privacy.noise={least}"
            )
        if kinds.index(privacy.noise) < kinds.index(least):
            raise UserError(f"this site's policy refuses privacy.noise={privacy.noise}; set privacy.noise={least}")
        if not self.allows(cost_of(privacy.epsilon, privacy.delta)):
            raise UserError(f"this site's policy allows {self.bound} in all; lower privacy.epsilon")


SIMULATED = Policy(allow_clear=True, nowcast=True)  # one person owns all the sites, and chooses the run's privacy
