"""Fitted models as plain arrays. A saved model is made of these, so it outlives the libraries that fitted it.

A formula maps a matrix of (rows, columns) to one value a row. Its fields are a file format: add, and never change.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from fedcarbon.common.errors import UserError
from fedcarbon.state import Array

Body = Literal["dense", "convolution", "rnn", "gru", "lstm"]
_CELLS = 2**20  # worked on at a time


def _in_blocks(x: Array, width: int) -> list[Array]:
    return np.array_split(x, max(1, min(len(x), 1 + len(x) * width // _CELLS)))


@dataclass(frozen=True)
class Linear:
    weights: Array
    intercept: float = 0.0
    kind: Literal["linear"] = "linear"

    def __call__(self, x: Array) -> Array:
        return x @ self.weights + self.intercept


@dataclass(frozen=True)
class Trees:
    """The sum of trees whose nodes lie end to end. A row goes left if its value is at most the threshold."""

    roots: Array
    features: Array
    thresholds: Array  # at a leaf, its value
    children: Array  # (nodes, 2); -1 at a leaf
    intercept: float = 0.0
    single: bool = True  # whether the library compares in single precision
    kind: Literal["trees"] = "trees"

    def __call__(self, x: Array) -> Array:
        blocks = _in_blocks(x.astype(np.float32) if self.single else x, 16 * len(self.roots))
        return np.concatenate([self._leaves(block).sum(axis=0) for block in blocks]) + self.intercept

    def _leaves(self, x: Array) -> Array:
        cells, children, inner = x.ravel(), self.children.ravel(), self.children[:, 0] >= 0
        node = np.repeat(self.roots, len(x))
        moving = np.flatnonzero(inner.take(node))
        at, row = node[moving], moving % len(x) * x.shape[1]
        while len(moving):
            at = children.take(2 * at + (cells.take(row + self.features.take(at)) > self.thresholds.take(at)))
            if not (going := inner.take(at)).all():
                node[moving] = at
                going = np.flatnonzero(going)
                moving, at, row = moving.take(going), at.take(going), row.take(going)
        return self.thresholds[node].reshape(len(self.roots), len(x))


@dataclass(frozen=True)
class Kernel:
    """intercept + sum_i weights_i exp(-gamma |x - centres_i|^2)"""

    centres: Array
    weights: Array
    gamma: float
    intercept: float = 0.0
    kind: Literal["kernel"] = "kernel"

    def __call__(self, x: Array) -> Array:
        lengths, sums = (self.centres**2).sum(axis=1), []
        for block in _in_blocks(x, len(self.centres)):
            distances = (block**2).sum(axis=1)[:, None] + lengths - 2 * block @ self.centres.T
            sums.append(np.exp(-self.gamma * distances) @ self.weights)
        return np.concatenate(sums) + self.intercept


@dataclass(frozen=True)
class Projected:
    """A formula of activation(x @ matrix + shift): chosen columns, components, or a hidden layer."""

    matrix: Array
    shift: Array
    then: "Formula"
    activation: Literal["none", "tanh", "cos"] = "none"
    kind: Literal["projected"] = "projected"

    def __call__(self, x: Array) -> Array:
        return self.then(_ACTIVATIONS[self.activation](x @ self.matrix + self.shift))


@dataclass(frozen=True)
class Powers:
    """exp(intercept + sum_k weights_k ln x_k), where only the columns that are `logged` take the logarithm."""

    names: tuple[str, ...]
    logged: Array
    weights: Array
    intercept: float = 0.0
    exponential: bool = True  # if not, the sum itself
    clock: int = 0  # the column of times
    errors: Array | None = None  # times, over what to add to the sum at each; interpolated between them
    kind: Literal["powers"] = "powers"

    def __call__(self, x: Array) -> Array:
        total = logarithms(x, self.logged, self.names) @ self.weights + self.intercept
        if self.errors is not None:
            total += np.interp(x[:, self.clock], self.errors[0], self.errors[1])
        return np.exp(total) if self.exponential else total


def logarithms(x: Array, logged: Array, names: tuple[str, ...]) -> Array:
    if len(wrong := np.argwhere(logged & ~(x > 0))):
        row, column = wrong[0]
        found = f"{x[row, column]:g}" if x[row, column] < 0 else "a zero or a blank"
        raise UserError(
            f"{names[column]} has {found}, and elasticities need values above zero; leave that out, or use `linear`"
        )
    return np.log(x, out=x.astype(float), where=logged)


@dataclass(frozen=True)
class Sum:
    """intercept + sum_i weights_i terms_i(x)"""

    terms: tuple["Formula", ...]
    weights: tuple[float, ...]
    intercept: float = 0.0
    kind: Literal["sum"] = "sum"

    def __call__(self, x: Array) -> Array:
        terms = (weight * term(x) for term, weight in zip(self.terms, self.weights, strict=True))
        return sum(terms, np.full(len(x), self.intercept))


@dataclass(frozen=True)
class Product:
    """The first factor is held within bounds, so that beyond them the product grows no faster than the second."""

    first: "Formula"
    second: "Formula"
    bounds: tuple[float, float]
    kind: Literal["product"] = "product"

    def __call__(self, x: Array) -> Array:
        return self.first(x).clip(*self.bounds) * self.second(x)


@dataclass(frozen=True)
class Stacked:
    """A formula of the columns and, after them, of what other formulas make of the columns."""

    below: tuple["Formula", ...]
    above: "Formula"
    replaced: int = 0  # the last columns, which came from an earlier layer and give way
    kind: Literal["stacked"] = "stacked"

    def __call__(self, x: Array) -> Array:
        return self.above(np.column_stack([x[:, : x.shape[1] - self.replaced], *(term(x) for term in self.below)]))


@dataclass(frozen=True)
class Median:
    """The weighted median of several formulas."""

    terms: tuple["Formula", ...]
    weights: Array
    kind: Literal["median"] = "median"

    def __call__(self, x: Array) -> Array:
        values = np.column_stack([term(x) for term in self.terms])
        return np.quantile(values, 0.5, axis=1, weights=self.weights, method="inverted_cdf")


@dataclass(frozen=True)
class Neighbours:
    """The mean target of the nearest training rows."""

    rows: Array
    targets: Array
    count: int
    weights: Literal["uniform", "distance"]
    power: float = 2.0  # of the Minkowski distance
    kind: Literal["neighbours"] = "neighbours"

    def __call__(self, x: Array) -> Array:
        from sklearn.neighbors import KNeighborsRegressor

        return (
            KNeighborsRegressor(self.count, weights=self.weights, p=self.power).fit(self.rows, self.targets).predict(x)
        )


@dataclass(frozen=True)
class Network:
    body: Body
    sizes: tuple[int, ...]
    weights: Array
    kind: Literal["network"] = "network"

    def __call__(self, x: Array) -> Array:
        from fedcarbon.models.estimators.table_network import TableNetwork

        network = TableNetwork(self.body, x.shape[1], self.sizes)
        return np.concatenate([network.predict(self.weights, block) for block in _in_blocks(x, 8 * max(self.sizes))])


_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {"none": np.asarray, "tanh": np.tanh, "cos": np.cos}
Formula = Annotated[
    Linear | Trees | Kernel | Projected | Powers | Sum | Product | Stacked | Median | Neighbours | Network,
    Field(discriminator="kind"),
]
