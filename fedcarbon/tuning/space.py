"""What may be tried: for each setting, a range of numbers or a list of options.

Both map the unit interval onto their values, which lets a method that moves points about search any space.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fedcarbon.common.errors import UserError
from fedcarbon.common.validation import validate

Values = dict[str, Any]
MAX_TRIALS = 10_000


@dataclass(frozen=True)
class Range:
    """A numeric range to search. It holds whole numbers if both ends are written as such."""

    low: int | float
    high: int | float
    log: bool = False

    def __post_init__(self) -> None:
        if not -1e15 < self.low < self.high < 1e15:
            raise ValueError("low must be below high, and both within 1e15 of zero")
        if self.log and self.low <= 0:
            raise ValueError("with log, low must be above zero")

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    def at(self, position: float) -> float:
        """The value at a `position` from 0 to 1, rounded to about four figures."""
        low, high = self._ends()
        value = low + float(position) * (high - low)
        value = math.exp(value) if self.log else value
        # Few digits keep a setting readable, and the value that is printed is the one that was tried.
        digits = 3 - math.floor(math.log10(value if self.log else high - low))
        return min(max(round(value) if self.whole else round(value, digits), self.low), self.high)

    def position(self, value: Any) -> float | None:
        """Where `value` lies, from 0 to 1; `None` if it is not in the range."""
        if isinstance(value, bool) or not isinstance(value, int | float) or not self.low <= value <= self.high:
            return None
        low, high = self._ends()
        return ((math.log(value) if self.log else value) - low) / (high - low)

    def levels(self, count: int) -> list[Any]:
        return list(dict.fromkeys(self.at(position) for position in np.linspace(0, 1, count)))

    def _ends(self) -> tuple[float, float]:
        margin = 0.499 if self.whole else 0.0  # so that the two ends are as likely as their neighbours
        low, high = self.low - margin, self.high + margin
        return (math.log(low), math.log(high)) if self.log else (low, high)

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}{', log scale' if self.log else ''}"


@dataclass(frozen=True)
class Options:
    values: tuple[Any, ...]

    def at(self, position: float) -> Any:
        return self.values[min(int(position * len(self.values)), len(self.values) - 1)]

    def position(self, value: Any) -> float | None:
        return (self.values.index(value) + 0.5) / len(self.values) if value in self.values else None

    def levels(self, count: int) -> list[Any]:
        return list(self.values)

    def __str__(self) -> str:
        return ", ".join(map(str, self.values))


Space = dict[str, Range | Options]


def space_of(given: Mapping[str, Any], prefix: str = "space.") -> Space:
    """Parses a space such as `{depth: {low: 2, high: 8}, kernel: [rbf, linear]}`.

    Nesting gives dotted names, and a null is left out. `prefix` comes before a name in an error.
    """
    space: Space = {}
    for name, value in given.items():
        if isinstance(value, list | tuple) and value:
            space[name] = Options(tuple(value))
        elif isinstance(value, Mapping) and value.keys() & {"low", "high"}:
            try:
                space[name] = validate(Range, dict(value))
            except UserError as error:
                numbers = all(isinstance(value.get(end), int | float) for end in ("low", "high"))
                reason = str(error) if numbers else "a range needs a number for both low and high"
                raise UserError(f"{prefix}{name}: {reason}") from None
        elif isinstance(value, Mapping):
            space |= {f"{name}.{key}": inner for key, inner in space_of(value, f"{prefix}{name}.").items()}
        elif value is not None:
            raise UserError(f"{prefix}{name}={value}: write options as [a,b], or a range as {{low:1,high:9,log:true}}")
    return space
