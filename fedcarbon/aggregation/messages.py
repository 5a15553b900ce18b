"""Every request that the server makes, and every reply that a site may give."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar

from pydantic import Field, FiniteFloat, NonNegativeInt, PositiveInt

from fedcarbon.aggregation.factors import Factors
from fedcarbon.aggregation.reducers import Result
from fedcarbon.common.frequency import Frequency
from fedcarbon.job import Choice, Compression, Job
from fedcarbon.state import Array, Arrays

R = TypeVar("R")


@dataclass(frozen=True)
class SiteInfo:
    """What a site says of its series in the handshake: its span and its columns' names, but no values."""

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
    nowcasts: bool = True  # whether it shares its surprises with late sites, and is corrected when it is late itself


@dataclass(frozen=True)
class Readiness:
    sites: tuple[str, ...]
    refused: dict[str, str]  # the reason, by site


@dataclass(frozen=True)
class Roster:
    """Every site's public key by name, with the signature of the federation's authority."""

    sites: dict[str, str]
    signature: str


@dataclass(frozen=True)
class Cohort:
    """The sites of a secure sum, and the shapes of the arrays that all of them add to it."""

    sites: tuple[str, ...]
    layout: dict[str, tuple[NonNegativeInt, ...]]


@dataclass(frozen=True)
class OneTimeKey:
    """A site's public key for one secure sum, and in a deployment its signature of that. Both are hexadecimal."""

    public: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
    signature: str


@dataclass(frozen=True)
class Offer:
    """A site's key for a secure sum, and what the server must know to plan a cohort that the site will accept.

    Attributes:
        least: The fewest sites that it will be summed with, itself included.
        earlier: The cohorts in which it has summed the same statistics before.
        strangers: The sites whose keys it has not accepted.
    """

    key: OneTimeKey
    least: PositiveInt
    earlier: tuple[Cohort, ...]
    strangers: tuple[str, ...]


@dataclass(frozen=True)
class Contribution:
    """What a site sends in a stage. Under secure aggregation: the shape of each array and an `offer`, but no values."""

    arrays: Arrays
    offer: Offer | None = None
    withheld: str = ""  # why the site's policy keeps its arrays out of this sum


@dataclass(frozen=True)
class Masked:
    """A site's masked values: a vector of uint64 for each cohort that it was asked about."""

    vectors: tuple[Array, ...]


@dataclass(frozen=True)
class Weights:
    weights: Array
    layers: dict[str, NonNegativeInt] = field(default_factory=dict)  # how many are `personal` and `normalization`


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
    """Begins a run. In a deployment it tells the site who its peers are."""

    route, reply = "query.describe", Description
    roster: Roster | None = None


@dataclass(frozen=True)
class Prepare(Request[Readiness]):
    """Begins a phase, and asks which of a participant's sites have enough data for it."""

    route, reply = "query.prepare", Readiness
    job: Job
    task: Any  # its class depends on the kind of data, so the site's `ClientData` converts it
    phase: Phase


@dataclass(frozen=True)
class Contribute(Request[Contribution]):
    """The base of the requests whose replies take the aggregation path."""

    reply = Contribution


@dataclass(frozen=True)
class Compute(Contribute):
    """Asks for a site's part of one of the model's stages."""

    route = "train.step"
    stage: str


@dataclass(frozen=True)
class Packing:
    """How one site is to compress one update."""

    settings: Compression
    phase: Literal["backtest", "final"]
    seed: NonNegativeInt  # of its random rounding


@dataclass(frozen=True)
class Train(Contribute):
    """Asks for one round of training from the strategy's `broadcast`."""

    route = "train.round"
    round: PositiveInt
    broadcast: Arrays
    effort: Annotated[float, Field(ge=0, le=1)] = 1.0  # the share of the round's steps to take
    packing: Packing | None = None


@dataclass(frozen=True)
class Measure(Contribute):
    """Asks for a site's loss with the strategy's `broadcast`, as it stands after `round` rounds."""

    route = "evaluate.loss"
    round: NonNegativeInt
    broadcast: Arrays
    rows: Literal["training", "validation"] = "validation"
    best: NonNegativeInt | None = None  # the earlier round with the least validation loss over all sites


@dataclass(frozen=True)
class Evaluate(Contribute):
    """Asks for the fitted model's scores: on a series' test `window`, or on a table's test rows."""

    route = "evaluate.backtest"
    window: Window | None = None
    factors: Factors | None = None  # for sites that the job's `delay` names


@dataclass(frozen=True)
class ShareSurprises(Contribute):
    """Asks for the part of the next factors that comes from the sites whose data reaches their last step."""

    route = "evaluate.surprises"
    factors: Factors
    without: tuple[str, ...] = ()  # sites that a backtest takes to be late


@dataclass(frozen=True)
class Initialize(Request[Weights]):
    route, reply = "query.initialize", Weights


@dataclass(frozen=True)
class Conclude(Request[Readiness]):
    """Asks a site to save its part of the fitted model, and to forecast with it."""

    route, reply = "evaluate.forecast", Readiness
    factors: Factors | None = None  # for sites whose data ends before these do


@dataclass(frozen=True)
class Mask(Request[Masked]):
    """Asks for the values that a site has held since its last `Contribution`, masked for the sums over `cohorts`."""

    route, reply = "train.mask", Masked
    cohorts: tuple[Cohort, ...]
    keys: dict[str, OneTimeKey]  # by site


REQUESTS: tuple[type[Request], ...] = (
    Describe,
    Prepare,
    Compute,
    Initialize,
    Train,
    Measure,
    Mask,
    Evaluate,
    ShareSurprises,
    Conclude,
)


@dataclass(frozen=True)
class PrivacySpec:
    """The protection that a reply is to have."""

    privacy: Choice = field(default_factory=lambda: Choice("none"))
    release: str = ""  # names what is released, and stays the same if that is asked for again
    cost: Annotated[FiniteFloat, Field(ge=0)] = 0.0  # of the budget, which sets the noise


@dataclass(frozen=True)
class PendingResults:
    """Results of the stages that a participant has not heard of yet, in order. They travel with its next request."""

    results: dict[str, Result] = field(default_factory=dict)
    restart: Prepare | None = None  # for one that may have lost its place: begin the phase again, then take the results
    spec: PrivacySpec = field(default_factory=PrivacySpec)  # for the reply to the request that these travel with
