"""What a driver can be told to do. Each rule gives its values in the years after its last known one."""

from dataclasses import dataclass

import numpy as np

from fedcarbon.state import Array


@dataclass(frozen=True)
class Trend:
    def __str__(self) -> str:
        return "follows its trend"


@dataclass(frozen=True)
class Yearly:
    percent: float

    def path(self, year: int, value: float, years: Array) -> Array:
        return value * (1 + self.percent / 100) ** (years - year)

    def __str__(self) -> str:
        return f"{self.percent:+g}% a year" if self.percent else "stays flat"


@dataclass(frozen=True)
class TotalChange:
    """A straight line to the year `by`, and level after it."""

    percent: float
    by: int

    def path(self, year: int, value: float, years: Array) -> Array:
        return np.interp(years, [year, self.by], [value, value * (1 + self.percent / 100)])

    def __str__(self) -> str:
        return f"{self.percent:+g}% in total by {self.by}"


@dataclass(frozen=True)
class Given:
    """Straight lines join the values, starting from the last known one."""

    values: dict[int, float]  # in order of year

    def path(self, year: int, value: float, years: Array) -> Array:
        return np.interp(years, [year, *self.values], [value, *self.values.values()])

    def __str__(self) -> str:
        year, value = [*self.values.items()][-1]
        return f"given values, to {value:,g} in {year}"


Rule = Trend | Yearly | TotalChange | Given
Plan = dict[str, Rule]  # a scenario: a rule for every driver
