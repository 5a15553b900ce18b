"""Every request that the server makes, and every reply that a site may give."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, ClassVar, Generic, Literal, TypeVar

from pydantic import Field, FiniteFloat, NonNegativeInt, PositiveInt

from fedcarbon.common.frequency import Frequency
from fedcarbon.job import AnyJob, AnyTask, Choice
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
    fingerprint: str  # a hash of the data or an alias of it, so that a run is never resumed on other data
    sites: tuple[SiteInfo, ...]  # its series, if that is what it holds


@dataclass(frozen=True)
class Readiness:
    sites: tuple[str, ...]
    refused: dict[str, str]  # the reason, by site


@dataclass(frozen=True)
class Statistics:
    arrays: Arrays  # under secure aggregation, here and in an update, only the shape of each


@dataclass(frozen=True)
class Masked:
    record: Array  # SecAgg+'s own, as bytes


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
    """One fit of the model: on all but the test data, or on everything."""

    name: Literal["backtest", "final"]
    cutoff: datetime | None  # where a series' test data starts
    rounds: int
    rate_scale: float  # scales the learning rate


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
    job: AnyJob
    task: AnyTask
    phase: Phase


@dataclass(frozen=True)
class Step(Request[Statistics]):
    route, reply = "train.step", Statistics
    name: str


@dataclass(frozen=True)
class Score(Request[Statistics]):
    """For the sums of a table's errors on its test rows, which the server adds up like a stage's statistics."""

    route, reply = "evaluate.score", Statistics
    name: ClassVar[str] = "errors"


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


@dataclass(frozen=True)
class Mask(Request[Masked]):
    """One of the four exchanges that add up what the sites hold since the last `Step` or `Train`."""

    route, reply = "train.mask", Masked
    number: PositiveInt  # the site's, in this sum
    record: Array
    layout: dict[str, tuple[NonNegativeInt, ...]]


REQUESTS: tuple[type[Request], ...] = (Describe, Prepare, Step, Initialize, Train, Mask, Backtest, Forecast, Score)


@dataclass(frozen=True)
class PrivacySpec:
    """The protection that a reply is to have."""

    privacy: Choice
    release: str = ""  # the same if it is asked for again
    cost: Annotated[FiniteFloat, Field(ge=0)] = 0.0  # of the budget, which sets the noise


@dataclass(frozen=True)
class PendingResults:
    """Results of the stages that a participant has not heard of yet, in order. They travel with its next request."""

    results: dict[str, Arrays] = field(default_factory=dict)
    restart: Prepare | None = None  # for one that may have lost its place: begin the phase again, then take the results
    terms: PrivacySpec | None = None  # none for a run without privacy
