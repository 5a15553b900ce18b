"""What a federation is asked to do. This is all that sites learn of the settings, so it names no path or class."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat, NonNegativeInt, PositiveFloat, PositiveInt

from fedcarbon.common.errors import UserError
from fedcarbon.common.frequency import Frequency
from fedcarbon.common.validation import Listed, Moment

Mode = Literal["federated", "local", "centralized"]
Rounds = Annotated[PositiveInt, Field(le=10_000)]
Period = Literal["month", "quarter", "year"]
Share = Annotated[float, Field(gt=0, le=1)]
MAX_HORIZON = 10_000
Name = Annotated[str, BeforeValidator(str)]
Names = Annotated[tuple[Name, ...], Listed]
Delay = Annotated[PositiveInt, Field(le=1000)]
Distinct = AfterValidator(lambda values: tuple(sorted(set(values))))
Level = Annotated[float, Field(gt=0, lt=1)]
Quantiles = Annotated[tuple[Level, ...], Field(min_length=1, max_length=99), Listed, Distinct]


@dataclass(frozen=True)
class Choice:
    """An entry of a config group, with the options that the user set on it."""

    name: str
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def given(cls, entry: object, default: "Choice") -> "Choice":
        """From what a user writes: nothing, a name, or options with or without a `name`."""
        options = dict(entry) if isinstance(entry, dict) else {"name": entry} if entry else {}
        return cls(str(options.pop("name", default.name)), options)


@dataclass(frozen=True)
class ClientSettings:
    """The `client.*` settings: how a site trains in a round. One that is `None` is left to the model."""

    optimizer: Literal["adamw", "sgd"] = "adamw"
    lr: Annotated[FiniteFloat, Field(gt=0)] | None = None
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.0  # of SGD
    weight_decay: Annotated[FiniteFloat, Field(ge=0)] | None = None  # by default the model's, and none under SGD
    schedule: Literal["hold_then_linear", "constant", "linear", "cosine"] = "hold_then_linear"  # over the rounds
    batch: PositiveInt | None = None
    epochs: Annotated[float, Field(gt=0, le=100)] | None = None
    loss: Literal["mae", "mse", "huber"] | None = None

    def __post_init__(self) -> None:
        if self.momentum and self.optimizer != "sgd":
            raise UserError("client.momentum is for client.optimizer=sgd; set that too, or leave it out")


@dataclass(frozen=True)
class ValidationSettings:
    """The `validation.*` settings: the rows that judge each round, so that the best round's weights are kept."""

    share: Annotated[float, Field(ge=0, le=0.5)] = 0.15  # of a site's training data, the latest; 0 keeps the last round
    every: PositiveInt = 1  # rounds between two checks
    patience: PositiveInt | None = None  # checks without a lower loss, after which training stops


@dataclass(frozen=True)
class Compression:
    """The `compression.*` settings: how a site shrinks its updates. By default it does not."""

    top: Share | None = None  # the share of the values that is sent, the largest first
    bits: Annotated[int, Field(ge=1, le=16)] | None = None  # for each value that is sent
    feedback: bool = True  # whether what `top` leaves out is added to the site's next update

    @property
    def active(self) -> bool:
        return bool(self.top or self.bits)


@dataclass(frozen=True, kw_only=True)
class Job:
    """How the sites work together, and what they forecast. docs/settings.md describes each field."""

    mode: Mode = "federated"
    model: Choice = field(default_factory=lambda: Choice("hybrid"))
    strategy: Choice = field(default_factory=lambda: Choice("fedavg"))
    privacy: Choice = field(default_factory=lambda: Choice("none"))
    rounds: Rounds = 16
    client: ClientSettings = field(default_factory=ClientSettings)
    validation: ValidationSettings = field(default_factory=ValidationSettings)
    compression: Compression = field(default_factory=Compression)
    participation: Share = 1.0  # of the sites, drawn afresh for each round
    holdout: Names = ()  # sites that add nothing to the shared model, and predict with it all the same
    quorum: Share = 0.5
    deadline: PositiveFloat = 3600.0  # seconds, for each exchange
    seed: NonNegativeInt = 0
    horizon: Annotated[PositiveInt, Field(le=MAX_HORIZON)] | None = None
    until: Moment | None = None  # the last time to forecast, in place of a horizon
    test_start: Moment | None = None
    test_end: Moment | None = None
    quantiles: Quantiles = (0.1, 0.9)
    totals: Annotated[tuple[Period, ...], Listed] = ()
    by_part: bool = False
    delay: dict[Name, Delay] = field(default_factory=dict)  # steps by which a site's data is late, in the backtest


@dataclass(frozen=True)
class Task:
    """What the sites agreed on in the handshake. With the model's settings, it fixes the shape of all shared arrays."""

    frequency: Frequency
    horizon: int
    seed: int = 0
    parts: tuple[str, ...] = ()
    past: tuple[str, ...] = ()
    future: tuple[str, ...] = ()
    calendars: tuple[str, ...] = ()  # holiday calendars that enough sites have in common to pool their effects
    participants: tuple[str, ...] = ()  # up to 40 who may send arrays of their own; none if local or under privacy
