"""The `clock.*` settings: how fast a simulation's sites compute and communicate."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, FiniteFloat

Positive = Annotated[FiniteFloat, Field(gt=0)]


@dataclass(frozen=True)
class ClockSettings:
    """The speeds are those of the middle site."""

    step_seconds: Positive = 0.01  # for one step of the optimiser
    megabits: Positive = 1.0  # a second, each way
    latency: Annotated[FiniteFloat, Field(ge=0)] = 0.05  # seconds, for a request and its reply
    spread: Annotated[float, Field(ge=1, le=1e6)] = 10.0  # the fastest site's speed over the slowest's
