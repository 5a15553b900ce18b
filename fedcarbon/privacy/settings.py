"""The `privacy.*` settings."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from fedcarbon.common.errors import UserError
from fedcarbon.conf import catalog
from fedcarbon.job import Choice

Epsilon = Annotated[float, Field(ge=0.001, le=200)]
Delta = Annotated[float, Field(ge=1e-15, le=0.01)]
Noise = Literal["server", "shared", "site"]  # who adds it, from the most trust in the server to none
NONE = Choice("none")


@dataclass(frozen=True)
class Privacy:
    """On its own, no protection: the server sees what each site sends."""


@dataclass(frozen=True)
class SecAgg(Privacy):
    """The server sees only sums."""

    threshold: Annotated[float, Field(gt=0.5, le=1)] = 0.6  # the share of the sites asked that a sum must hold

    def least(self, asked: int) -> int:
        return max(2, math.ceil(round(self.threshold * asked, 9)))


@dataclass(frozen=True)
class DP(Privacy):
    """All that is learnt from a site is (epsilon, delta)-private against any change to all of its values."""

    epsilon: Epsilon = 8.0
    delta: Delta = 1e-5
    noise: Noise = "site"
    clip: Annotated[float, Field(ge=0.001, le=1000)] = 2.0  # the longest update of the weights
    network: Annotated[float, Field(ge=0, le=1)] = 0.1  # the rounds' share of the budget

    def __post_init__(self) -> None:
        if self.noise == "shared" and not isinstance(self, SecAgg):
            raise UserError("privacy.noise=shared protects only a sum, and the server sees more; use privacy=secagg_dp")

    def sharers(self, threshold: int) -> int:
        """How many sites' noise makes up the whole. One of those in a sum may be the spy, and know its own."""
        return threshold - 1 if self.noise == "shared" else 1


@dataclass(frozen=True)
class SecAggDP(DP, SecAgg):
    noise: Noise = "shared"


def privacy_of(choice: Choice) -> Privacy:
    return catalog.build("privacy", choice)


def protects(privacy: Privacy) -> bool:
    return isinstance(privacy, DP | SecAgg)
