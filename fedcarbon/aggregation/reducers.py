"""Reducers, which make one result of the sites' arrays."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from fedcarbon.common.errors import UserError
from fedcarbon.state import Array, Arrays, summed

P = TypeVar("P")


class TooFewSites(UserError):
    """Too few sites sent valid arrays for a result."""

    def __init__(self, sites: int, message: str = "too few sites sent valid arrays") -> None:
        super().__init__(message)
        self.sites = sites


class InvalidResult(UserError):
    """The sites' arrays were valid, but their result is not."""


@dataclass(frozen=True, eq=False)
class Result(Mapping[str, Array]):
    """The outcome of a stage. It reads as a mapping of its arrays.

    Attributes:
        arrays: Sums over the sites. Under differential privacy they are noisy means.
        variances: The variance of the noise on each array; empty if the arrays are exact.
        loss: The mean training loss, after a round in which the sites reported it.
        seconds: How long the exchange took on a simulation's clock.
    """

    arrays: Arrays = field(default_factory=dict)
    variances: dict[str, float] = field(default_factory=dict)
    loss: float | None = None
    seconds: float | None = None

    def __getitem__(self, key: str) -> Array:
        return self.arrays[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.arrays)

    def __len__(self) -> int:
        return len(self.arrays)


Results = Mapping[str, Result]  # by stage name


class Reducer(ABC, Generic[P]):
    """Builds a result through partial results of type `P`, so that groups of sites can be reduced apart."""

    @abstractmethod
    def accumulate(self, site: str, arrays: Arrays) -> P:
        """The partial result of one site."""

    @abstractmethod
    def merge(self, first: P, second: P) -> P:
        """The partial result of two groups of sites together."""

    @abstractmethod
    def finalize(self, partial: P) -> Result:
        """The result. May raise `TooFewSites` or `InvalidResult`."""


@dataclass(frozen=True)
class Sums:
    """Sums by name over some sites, with how many sites added to each. A secure sum gives exactly this."""

    arrays: Arrays = field(default_factory=dict)
    holders: Mapping[str, int] = field(default_factory=dict)
    sites: int = 0


@dataclass(frozen=True)
class Sum(Reducer[Sums]):
    """Adds up the arrays of each name, in float64. A site sends only the names that it has."""

    def accumulate(self, site: str, arrays: Arrays) -> Sums:
        return Sums(summed([arrays]), dict.fromkeys(arrays, 1), 1)

    def merge(self, first: Sums, second: Sums) -> Sums:
        holders = Counter(first.holders) + Counter(second.holders)
        return Sums(summed([second.arrays], first.arrays), holders, first.sites + second.sites)

    def finalize(self, partial: Sums) -> Result:
        return Result(partial.arrays)


class Gather(Reducer[dict[str, Arrays]]):
    """The base of reducers that must see each site's arrays, and so cannot work on a secure sum."""

    def accumulate(self, site: str, arrays: Arrays) -> dict[str, Arrays]:
        return {site: arrays}

    def merge(self, first: dict[str, Arrays], second: dict[str, Arrays]) -> dict[str, Arrays]:
        return first | second
