"""The scenarios of `whatif`: each is a list of events, and an event changes a covariate, a part or a whole site."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import yaml
from pydantic import BeforeValidator, FiniteFloat

from fedcarbon.common.errors import UserError
from fedcarbon.common.validation import Moment, number_or_percent, validate
from fedcarbon.common.wording import quoted
from fedcarbon.evaluation.periods import Span
from fedcarbon.job import Name, Names

BASELINE = "Baseline"
MOST_SCENARIOS, MOST_EVENTS = 20, 200
_EXAMPLE = "scenarios={Halved:{part:Power,change:'-50%',start:2024-10-01}}"


def _change(given: object) -> str:
    return number_or_percent(given, "a number to add at each step, like -3, or a percentage like '-50%'")


@dataclass(frozen=True, kw_only=True)
class Event:
    """One change, from `start` to `end` inclusive. It takes exactly one of `change`, `value` and `like`.

    Attributes:
        covariate: One that is known ahead, to which the model responds. Without it or a `part`, the event is of the
            whole site.
        change: A number to add at each step, or a percentage.
        value: The value at each step.
        like: For a covariate, a year. It takes the values that it had on the same dates, counted from that year.
        sites: By default, all that have the covariate or the part.
    """

    covariate: Name | None = None
    part: Name | None = None
    change: Annotated[str, BeforeValidator(_change)] | None = None
    value: FiniteFloat | None = None
    like: int | None = None
    start: Moment | None = None
    end: Moment | None = None
    sites: Names = ()

    def __post_init__(self) -> None:
        if [self.change, self.value, self.like].count(None) != 2:
            raise ValueError("give each event exactly one of change, value and like")
        if self.covariate and self.part:
            raise ValueError("an event is of a covariate or of a part; make it two events")
        if self.like is not None and not self.covariate:
            raise ValueError("like= takes a covariate's values from another year, so name the covariate")
        if not self.covariate and self.line[0] < 0:
            raise ValueError(f"change={self.change} takes away more than all; write '-100%' for a closure")
        if self.span.stop <= self.span.start:
            raise ValueError(f"end={self.end} is before start={self.start}")

    @property
    def span(self) -> Span:
        start = pd.Period(self.start).start_time if self.start else datetime.min
        stop = (pd.Period(self.end) + 1).start_time if self.end else datetime.max
        return Span("", start, stop)

    @property
    def line(self) -> tuple[float, float]:
        """The event turns a value y into factor * y + offset. These are the factor and the offset."""
        if self.change is None:
            return 0.0, self.value or 0.0
        return (1 + float(self.change[:-1]) / 100, 0.0) if self.change.endswith("%") else (1.0, float(self.change))

    def __str__(self) -> str:
        if self.change is not None:
            what = f"changes by {self.change}" + ("" if self.change.endswith("%") else " at each step")
        else:
            what = f"is as in {self.like}" if self.value is None else f"is {self.value:g}"
        where = f" at {', '.join(self.sites)}" if self.sites else ""
        when = (f" from {self.start}" if self.start else "") + (f" until {self.end}" if self.end else "")
        return f"{self.covariate or self.part or 'The whole site'}{where} {what}{when}"


def load(given: Any) -> dict[str, list[Event]]:
    """The events of each scenario, from a YAML file's path or its content."""
    if isinstance(given, str):
        try:
            given = yaml.safe_load(Path(given).expanduser().read_text("utf-8"))
        except (OSError, ValueError, yaml.YAMLError) as error:
            raise UserError(f"cannot read scenarios={given} as YAML: {' '.join(str(error).split())}") from error
    if isinstance(given, dict) and [*given] == ["scenarios"]:
        given = given["scenarios"]
    if not isinstance(given, dict) or not given:
        raise UserError(f"give scenarios as a YAML file, or by name like {_EXAMPLE}")
    if len(given) > MOST_SCENARIOS:
        raise UserError(f"{len(given)} scenarios are over the limit of {MOST_SCENARIOS}; give fewer")
    if BASELINE in given:
        raise UserError(f"{BASELINE!r} is the name of the forecast as it stands; call that scenario something else")
    return {str(name): _events(str(name), written) for name, written in given.items()}


def _events(name: str, written: Any) -> list[Event]:
    events = written if isinstance(written, list) else [written]
    if not 0 < len(events) <= MOST_EVENTS or not all(isinstance(event, dict) for event in events):
        raise UserError(f"scenario {quoted(name)} needs from 1 to {MOST_EVENTS} events, each like that in {_EXAMPLE}")
    try:
        return [validate(Event, event) for event in events]
    except UserError as error:
        raise UserError(f"scenario {quoted(name)}: {error}") from None
