"""What a federation is asked to do. This is all that sites learn of the settings, so it names no path or class."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from fedcarbon.common.frequency import Frequency

Mode = Literal["federated", "local", "centralized"]
Rounds = Annotated[PositiveInt, Field(le=10_000)]
Period = Literal["month", "quarter", "year"]
Share = Annotated[float, Field(gt=0, le=1)]
MAX_HORIZON = 10_000


def _iso(given: object) -> str:
    text = str(given)
    try:
        time = datetime.fromisoformat(text + {4: "-01-01", 7: "-01"}.get(len(text), ""))
    except ValueError:
        raise ValueError("write a date like 2024-01-31, or 2024-01 or 2024") from None
    if time.tzinfo:
        raise ValueError("write the data's own local time, without a zone")
    return text


Moment = Annotated[str, BeforeValidator(_iso)]
Listed = BeforeValidator(lambda given: [given] if isinstance(given, str | float | int | dict) else given)
Names = Annotated[tuple[Annotated[str, BeforeValidator(str)], ...], Listed]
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


@dataclass(frozen=True, kw_only=True)
class BaseJob:
    """How the sites work together, whatever their data."""

    group: ClassVar[str]  # of the catalog, in which `model` is an entry
    more_data: ClassVar[str]  # what a user can do when the sites have too little

    mode: Mode = "federated"
    model: Choice
    strategy: Choice = field(default_factory=lambda: Choice("fedavg"))
    privacy: Choice = field(default_factory=lambda: Choice("none"))
    rounds: Rounds = 16
    participation: Share = 1.0  # of the sites, drawn afresh for each round
    holdout: Names = ()  # sites that add nothing to the shared model, and predict with it all the same
    quorum: Share = 0.5
    deadline: PositiveFloat = 3600.0  # seconds, for each exchange
    seed: NonNegativeInt = 0

    def contributors(self, participants: Iterable[str]) -> list[str]:
        """Without a shared model there is nothing to be left out of."""
        return [name for name in participants if self.mode == "local" or name not in self.holdout]

    def sample_size(self, contributors: int) -> int:
        return max(1, round(self.participation * contributors)) if self.mode == "federated" else contributors


@dataclass(frozen=True, kw_only=True)
class Job(BaseJob):
    """To forecast each site's series."""

    group = "model"
    more_data = "bring more history, or set a later test_start"

    model: Choice = field(default_factory=lambda: Choice("hybrid"))
    horizon: Annotated[PositiveInt, Field(le=MAX_HORIZON)] | None = None
    test_start: Moment | None = None
    test_end: Moment | None = None
    quantiles: Quantiles = (0.1, 0.9)
    totals: Annotated[tuple[Period, ...], Listed] = ()
    by_part: bool = False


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
    participants: tuple[str, ...] = ()  # those who may send arrays of their own; none in local mode or under privacy


@dataclass(frozen=True)
class Columns:
    target: str
    numbers: tuple[str, ...]
    categories: tuple[str, ...]
    blanks: bool = True  # whether any number of a training row may be blank


@dataclass(frozen=True, kw_only=True)
class TableJob(BaseJob):
    """To predict one column of the sites' rows from the others."""

    group = "federated_regressor"
    more_data = "choose a coarser data.site, or lower fewest_rows"

    columns: Columns
    fewest_rows: PositiveInt  # that a site needs to send a sum over them, or to name the level that they have


@dataclass(frozen=True)
class TableTask:
    columns: Columns
    fewest_rows: int
    seed: int = 0
    participants: tuple[str, ...] = ()  # as in `Task`


# In this order, because a table's job would pass for a series' with default settings.
AnyJob = Annotated[TableJob | Job, Field(union_mode="left_to_right")]
AnyTask = TableTask | Task
