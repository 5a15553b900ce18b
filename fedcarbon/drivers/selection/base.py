"""What every way of choosing inputs is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Protocol

import numpy as np
from pydantic import Field, PositiveInt

from fedcarbon.common.seeds import generator
from fedcarbon.state import Array

Curve = dict[int, float]  # the validation RMSE, by the number of columns


@dataclass(frozen=True)
class Rows:
    """The encoded training rows that a selector works on."""

    x: Array  # (rows, columns)
    y: Array
    seed: int = 0
    folds: Sequence[tuple[Array, Array]] = ()  # positions that train and that validate
    time: Array | None = None  # anything that sorts the rows
    site: Array | None = None

    def take(self, rows: Array) -> "Rows":
        """The rows at these positions, without the folds, times and sites."""
        return Rows(self.x[rows], self.y[rows], self.seed)

    def sample(self, most: int) -> "Rows":
        if len(self.y) <= most:
            return self
        return self.take(np.sort(generator(self.seed, "selection").choice(len(self.y), most, replace=False)))

    def columns(self, which: Array) -> "Rows":
        return replace(self, x=self.x[:, which])


@dataclass(frozen=True)
class Selection:
    """The columns that a selector keeps, or the components that it makes of them."""

    scores: Array  # for each column; higher is better
    support: Array  # whether each column is used
    curve: Curve = field(default_factory=dict)
    weights: Array | None = None  # (columns, components), where the columns are combined instead of chosen

    @classmethod
    def best(cls, scores: Array, count: int, curve: Curve | None = None) -> "Selection":
        return cls(scores, np.isin(np.arange(len(scores)), ranked(scores)[:count]), curve or {})


class Method(Protocol):
    """A way to choose columns. Each entry of `conf/selector` is one."""

    def select(self, rows: Rows) -> Selection: ...


@dataclass(frozen=True)
class ByCurve:
    """Keeps `keep` columns, or else the fewest whose error is within `tolerance` of the lowest."""

    keep: PositiveInt | None = None
    tolerance: Annotated[float, Field(ge=0, le=1)] = 0.01

    def count(self, curve: Mapping[int, float]) -> int:
        enough = (1 + self.tolerance) * min(curve.values()) + 1e-6 * max(curve.values())
        return self.keep or min(size for size, error in curve.items() if error <= enough)


def ranked(scores: Array) -> Array:
    """The columns from best to worst."""
    return np.argsort(-scores, kind="stable")


def places(order: Sequence[int] | Array) -> Array:
    """Scores for columns that have only an order: from their number for the best, down to 1."""
    return len(order) - np.argsort(order).astype(float)
