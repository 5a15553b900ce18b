"""Every request that the server makes, and every reply that a site may give."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import ClassVar, Generic, Literal, TypeVar

from pydantic import PositiveInt

from fedcarbon.frequency import Frequency
from fedcarbon.job import Job, Task
from fedcarbon.state import Array, Arrays
from fedcarbon.strategies.base import Update

R = TypeVar("R")


@dataclass(frozen=True)
class SiteInfo:
    name: str
    frequency: Frequency
    first: datetime
    last: datetime
    calendar: str
    parts: tuple[str, ...]
    past: tuple[str, ...]
    future: tuple[str, ...]


@dataclass(frozen=True)
class Description:
    participant: str
    version: str
    fingerprint: str  # a hash of the data, so that a run is never resumed on other data
    sites: tuple[SiteInfo, ...]


@dataclass(frozen=True)
class Readiness:
    sites: tuple[str, ...]
    refused: dict[str, str]  # the reason, by site


@dataclass(frozen=True)
class Statistics:
    arrays: Arrays


@dataclass(frozen=True)
class Weights:
    weights: Array


@dataclass(frozen=True)
class Scores:
    """Unit-free means by site. Errors in a site's own unit would give its values away, and stay with it."""

    sites: dict[str, dict[str, float]]


@dataclass(frozen=True)
class Window:
    """Target times from `start` up to but not including `stop`, in the data's local time."""

    start: datetime
    stop: datetime


@dataclass(frozen=True)
class Phase:
    """One fit of the model: on what precedes the test window, or on everything."""

    name: Literal["backtest", "final"]
    cutoff: datetime | None
    rounds: int
    pace: float  # scales the learning rate


@dataclass(frozen=True)
class Request(Generic[R]):
    route: ClassVar[str]  # Flower's message type
    reply: ClassVar[type]


@dataclass(frozen=True)
class Describe(Request[Description]):
    route, reply = "query.describe", Description


@dataclass(frozen=True)
class Prepare(Request[Readiness]):
    route, reply = "query.prepare", Readiness
    job: Job
    task: Task
    phase: Phase


@dataclass(frozen=True)
class Step(Request[Statistics]):
    route, reply = "train.step", Statistics
    name: str


@dataclass(frozen=True)
class Initialize(Request[Weights]):
    route, reply = "query.initialize", Weights


@dataclass(frozen=True)
class Train(Request[Update]):
    route, reply = "train.round", Update
    round: PositiveInt
    broadcast: Arrays


@dataclass(frozen=True)
class Backtest(Request[Scores]):
    route, reply = "evaluate.backtest", Scores
    window: Window


@dataclass(frozen=True)
class Forecast(Request[Readiness]):
    route, reply = "evaluate.forecast", Readiness


REQUESTS: tuple[type[Request], ...] = (Describe, Prepare, Step, Initialize, Train, Backtest, Forecast)


@dataclass(frozen=True)
class News:
    """Results of the stages that a participant has not heard of yet, in order. They travel with its next request."""

    results: dict[str, Arrays] = field(default_factory=dict)
    restart: Prepare | None = None  # for one that may have lost its place: begin the phase again, then take the results
