"""The kinds of privacy. Each is its `privacy.*` settings, and the steps that it puts around the aggregation path."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import Field

from fedcarbon.aggregation.rounds import UpdateFormat
from fedcarbon.aggregation.stage import Stage
from fedcarbon.common.errors import UserError
from fedcarbon.job import Job
from fedcarbon.state import Arrays
from fedcarbon.strategies.base import Strategy
from fedcarbon.strategies.noise_shrinkage import NoiseShrinkage

if TYPE_CHECKING:
    from fedcarbon.aggregation.path import ServerStep
    from fedcarbon.privacy.filter import PrivacyFilter, SiteStep
    from fedcarbon.privacy.spending import ServerContext

Epsilon = Annotated[float, Field(ge=0.001, le=200)]
Delta = Annotated[float, Field(ge=1e-15, le=0.01)]
Noise = Literal["server", "shared", "site"]  # who adds it, from the most trust in the server to none
FEWEST_TO_MASK = 3  # of two sites, each could take its own share from the sum


@dataclass(frozen=True)
class Privacy:
    """No protection: the server sees what each site sends. The other kinds extend it."""

    hides_sites: ClassVar[bool] = False  # whether a site's own scores, counts, splits and errors must stay with it

    def check(self, strategy: Strategy, sites: int | None, job: Job) -> None:
        """Raises `UserError` if `strategy`, or so few `sites` in a round, would void the guarantee."""
        if self.hides_sites and strategy.needs == "more":
            raise UserError(
                f"strategy={job.strategy.name} needs more of each site than its update, "
                f"which privacy={job.privacy.name} withholds; use fedavg"
            )

    def adapt(self, strategy: Strategy) -> Strategy:
        """The strategy to train with."""
        return strategy

    def update_format(self, strategy: Strategy) -> UpdateFormat:
        """How a round's updates travel."""
        return UpdateFormat()

    def payload(self, stage: Stage, statistics: Arrays, release: Callable[[], Arrays]) -> Arrays:
        """What a site offers in `stage`: its `statistics`, or the short form of them that `release` makes."""
        return stage.schema.summable(statistics) if self.hides_sites else statistics

    def server_steps(self, context: ServerContext) -> list[ServerStep]:
        """The steps around each exchange at the server, outermost first."""
        return []

    def site_steps(self, site: PrivacyFilter) -> list[SiteStep]:
        """The steps that each reply passes at a site, in order."""
        return []


@dataclass(frozen=True)
class SecAgg(Privacy):
    """Secure aggregation: the server sees only sums."""

    hides_sites = True

    threshold: Annotated[float, Field(gt=0.5, le=1)] = 0.6  # the share of the sites asked that a sum must hold

    def least(self, asked: int) -> int:
        """The fewest sites that a sum may hold."""
        return max(2, math.ceil(round(self.threshold * asked, 9)))

    def check(self, strategy: Strategy, sites: int | None, job: Job) -> None:
        super().check(strategy, sites, job)
        setting = f"privacy={job.privacy.name}"
        if strategy.needs == "deltas":
            raise UserError(
                f"strategy={job.strategy.name} must see each site's update, which {setting} hides; "
                "use fedavg, or privacy=dp"
            )
        if sites is not None and sites < FEWEST_TO_MASK:
            raise UserError(
                f"{setting} needs {FEWEST_TO_MASK} sites in each sum, and has {sites}; add sites, or use dp"
            )

    def update_format(self, strategy: Strategy) -> UpdateFormat:
        return UpdateFormat(summed=True)

    def server_steps(self, context: ServerContext) -> list[ServerStep]:
        from fedcarbon.privacy.secure_sum import SecureSum  # late, as it loads Flower's legacy server

        return [SecureSum(self, context)]

    def site_steps(self, site: PrivacyFilter) -> list[SiteStep]:
        from fedcarbon.privacy.masking import Masking

        return [Masking(site.outbox)]


@dataclass(frozen=True)
class DP(Privacy):
    """Differential privacy: what a site sends is (epsilon, delta)-private against any change to its values."""

    hides_sites = True

    epsilon: Epsilon = 8.0
    delta: Delta = 1e-5
    noise: Noise = "site"
    clip: Annotated[float, Field(ge=0.001, le=1000)] = 2.0  # the longest update of the weights
    network: Annotated[float, Field(ge=0, le=1)] = 0.1  # the rounds' share of the budget

    def __post_init__(self) -> None:
        if self.noise == "shared" and not isinstance(self, SecAgg):
            raise UserError("privacy.noise=shared protects only a sum, and the server sees more; use privacy=secagg_dp")

    def draws(self, holders: int, sites: int, asked: int) -> float:
        """How many times the full variance is in a sum over `sites` of those `asked`, of which `holders` had values."""
        return 1.0 if self.noise == "server" else holders

    def check(self, strategy: Strategy, sites: int | None, job: Job) -> None:
        super().check(strategy, sites, job)
        if strategy.needs == "deltas" and self.noise == "server":
            raise UserError(
                f"the server's noise is scaled for a mean, which strategy={job.strategy.name} is not; "
                "set privacy.noise=site"
            )

    def adapt(self, strategy: Strategy) -> Strategy:
        return NoiseShrinkage(strategy.finetune, inner=strategy)

    def update_format(self, strategy: Strategy) -> UpdateFormat:
        return UpdateFormat(summed=strategy.needs == "mean", counts=False)

    def payload(self, stage: Stage, statistics: Arrays, release: Callable[[], Arrays]) -> Arrays:
        return release() if stage.privacy_share else {}

    def server_steps(self, context: ServerContext) -> list[ServerStep]:
        from fedcarbon.privacy.spending import Spending

        return [Spending(self, context), *super().server_steps(context)]

    def site_steps(self, site: PrivacyFilter) -> list[SiteStep]:
        from fedcarbon.privacy.noising import SiteNoise

        noise = SiteNoise(self, site)
        return [noise.clip, noise.add]


@dataclass(frozen=True)
class SecAggDP(DP, SecAgg):
    """Both. By default each site adds a share of the noise, which is whole only in the sum."""

    noise: Noise = "shared"

    def sharers(self, threshold: int) -> int:
        """How many sites' noise makes up the whole. One of those in a sum may be the spy, and know its own."""
        return threshold - 1 if self.noise == "shared" else 1

    def draws(self, holders: int, sites: int, asked: int) -> float:
        return 1.0 if self.noise == "server" else sites / self.sharers(self.least(asked))

    def site_steps(self, site: PrivacyFilter) -> list[SiteStep]:
        from fedcarbon.privacy.masking import Masking
        from fedcarbon.privacy.noising import SiteNoise

        noise = SiteNoise(self, site)
        return [noise.clip, Masking(site.outbox, noise.add_share)]
