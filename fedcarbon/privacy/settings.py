"""The kinds of privacy. Each is its `privacy.*` settings, and the steps that it puts around the aggregation path."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, get_args

from pydantic import Field

from fedcarbon.aggregation.outliers import FEWEST_TO_JUDGE
from fedcarbon.aggregation.rounds import UpdateFormat
from fedcarbon.aggregation.stage import Stage
from fedcarbon.common.errors import UserError
from fedcarbon.job import Job, Mode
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
    modes: ClassVar[tuple[Mode, ...]] = get_args(Mode)  # those in which it can be used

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
    modes: ClassVar[tuple[Mode, ...]] = ("federated", "local")  # in which the scores and losses are still summed

    threshold: Annotated[float, Field(gt=0.5, le=1)] = 0.6  # the share of the sites asked that must be there for a sum
    group: Annotated[int, Field(ge=FEWEST_TO_MASK)] = FEWEST_TO_MASK  # sites in each of a robust strategy's sums

    def least(self, asked: int) -> int:
        """The fewest of the sites `asked` that must be there for a sum."""
        return max(FEWEST_TO_MASK, math.ceil(round(self.threshold * asked, 9)))

    @property
    def repeatable(self) -> bool:
        """Whether a sum that lost a site can be made again with fewer."""
        return True

    def check(self, strategy: Strategy, sites: int | None, job: Job) -> None:
        super().check(strategy, sites, job)
        setting = f"privacy={job.privacy.name}"
        by_groups = strategy.robust and not isinstance(self, DP)
        if by_groups and sites is not None and sites < FEWEST_TO_JUDGE * self.group:
            raise UserError(
                f"under {setting}, strategy={job.strategy.name} compares the sums of {FEWEST_TO_JUDGE} or more "
                f"groups of privacy.group={self.group} sites, and there are only {sites}; add sites, or use fedavg"
            )
        if strategy.needs == "deltas" and not by_groups:
            raise UserError(
                f"strategy={job.strategy.name} must see each site's update, which {setting} hides; "
                "use fedavg, or privacy=dp"
            )
        if sites is not None and sites < FEWEST_TO_MASK:
            raise UserError(
                f"{setting} needs {FEWEST_TO_MASK} sites in each sum, and has {sites} there with enough data; "
                "bring more, or use privacy=dp or privacy=none, which deployed sites must allow by policy.allow_clear"
            )

    def update_format(self, strategy: Strategy) -> UpdateFormat:
        return UpdateFormat(summed=True)

    def server_steps(self, context: ServerContext) -> list[ServerStep]:
        from fedcarbon.privacy.secure_sum import SecureSum

        return [SecureSum(self, context)]

    def site_steps(self, site: PrivacyFilter) -> list[SiteStep]:
        from fedcarbon.privacy.masking import Masking

        return [Masking(site)]


@dataclass(frozen=True)
class DP(Privacy):
    """Differential privacy: what a site sends is (epsilon, delta)-private against any change to its values."""

    hides_sites = True
    modes: ClassVar[tuple[Mode, ...]] = ("federated",)

    epsilon: Epsilon = 8.0
    delta: Delta = 1e-5
    noise: Noise = "site"
    clip: Annotated[float, Field(ge=0.001, le=1000)] = 2.0  # the longest update of the weights
    network: Annotated[float, Field(ge=0, le=1)] = 0.1  # the rounds' share of the budget

    def __post_init__(self) -> None:
        if self.noise == "shared" and not isinstance(self, SecAgg):
            raise UserError("privacy.noise=shared protects only a sum, and the server sees more; use privacy=secagg_dp")

    def draws(self, holders: int) -> float:
        """The variance of the noise in a sum over `holders` sites, as a multiple of that which the budget demands."""
        return {"server": 1.0, "shared": holders / max(holders - 1, 1), "site": holders}[self.noise]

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
    """Secure aggregation with differential privacy. By default each site adds only a share of the noise."""

    noise: Noise = "shared"

    @property
    def repeatable(self) -> bool:
        return self.noise != "shared"  # whose shares would be too small for fewer sites

    def site_steps(self, site: PrivacyFilter) -> list[SiteStep]:
        from fedcarbon.privacy.masking import Masking
        from fedcarbon.privacy.noising import SiteNoise

        noise = SiteNoise(self, site)
        if self.noise == "shared":
            return [noise.clip, Masking(site, noise.add_share)]
        return [noise.clip, noise.add, Masking(site)]
