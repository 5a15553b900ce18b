"""The contract of a strategy. Its defaults are plain local training and plain addition of the combined update."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Annotated, ClassVar, Literal, Protocol

import numpy as np
from pydantic import Field, FiniteFloat, PositiveInt

from fedcarbon.state import Array, Arrays

Rate = Annotated[FiniteFloat, Field(gt=0)]
Strength = Annotated[FiniteFloat, Field(ge=0)]
Decay = Annotated[float, Field(ge=0, lt=1)]


@dataclass(frozen=True)
class Update:
    """What a participant sends after a round. `arrays["delta"]` is the change that it proposes to the weights."""

    arrays: Arrays
    rows: PositiveInt
    steps: PositiveInt
    loss: Annotated[FiniteFloat, Field(ge=0)]
    seconds: float = 0.0  # from the request to its arrival, on a simulation's clock


Updates = Mapping[str, Update]  # by participant, in name order


@dataclass(frozen=True)
class Trained:
    """The outcome of a site's local steps. `weights` and `gradient` are flat vectors."""

    weights: Array
    gradient: Array  # of the loss alone, averaged over the steps
    rows: int
    steps: int
    loss: float
    work: float  # the total weight of the gradients in the steps: their number, or more under SGD with momentum

    def update(self, **arrays: Array) -> Update:
        sent = {name: np.array(array, np.float32) for name, array in arrays.items()}
        return Update(sent, self.rows, self.steps, self.loss)


@dataclass(frozen=True)
class GradientCorrection:
    """Adds `strength * (weights - anchor) + shift` to every gradient."""

    anchor: Array | float = 0.0
    strength: float = 0.0
    shift: Array | float = 0.0


class Trainer(Protocol):
    """What a client rule may ask of its site during one round."""

    @property
    def head(self) -> Array:
        """A mask (weights,) of the personal layers, which are the last unless the model names others."""

    @property
    def normalization(self) -> Array:
        """A mask (weights,) of the normalisation layers."""

    @property
    def rate(self) -> float:
        """This round's learning rate."""

    @property
    def signature(self) -> Array:
        """A few unit-free numbers that describe how the site's series moves."""

    def initial_weights(self) -> Array:
        """Untrained weights, drawn from the seed."""

    def train(self, weights: Array, correction: GradientCorrection = ..., track: str = ...) -> Trained:
        """One round of local steps. Each `track` has its own optimiser state."""


@dataclass(frozen=True)
class Cohort:
    """The sites among which a strategy chooses for one round.

    Attributes:
        names: All that may train, in name order.
        size: How many `participation` calls for.
        random: Seeded for this round.
        losses: Asks the named sites for their training loss at the present weights. Those that fail are left out.
    """

    names: Sequence[str]
    size: int
    random: np.random.Generator
    losses: Callable[[Sequence[str]], dict[str, float]]


@dataclass(frozen=True)
class Plan:
    """What a strategy is to be used for.

    Attributes:
        rounds: Those that count towards the result.
        sites, sampled: How many may train, and how many do in a round.
        layers: The number of `personal` and of `normalization` weights, where that is known.
    """

    rounds: int
    sites: int
    sampled: int
    layers: Mapping[str, int]


@dataclass(frozen=True)
class Strategy(ABC):
    """A rule for training shared weights. Its dataclass fields are the `strategy.*` settings.

    The methods are pure. The server's `state` and each site's `memory` go in and come out as named arrays, so both
    can be saved. Weights are one flat vector.
    """

    # What `aggregate` must see: the mean delta, each site's delta, or more. Privacy may not allow it.
    needs: ClassVar[Literal["mean", "deltas", "more"]] = "more"
    robust: ClassVar[bool] = False  # whether sites that are far from the rest are also left out of the summed stages

    finetune: Annotated[int, Field(ge=0, le=10_000)] = 0  # rounds that each site trains alone on its final weights

    def check(self, participants: int) -> None:  # noqa: B027
        """Raises `UserError` if the rule cannot work with so few updates in a round."""

    def caveat(self, plan: Plan) -> str:
        """Why the rule would make no difference in this run, for its notes; empty if it would."""
        return ""

    def start(self, weights: Array) -> Arrays:
        """The server's first state, from untrained weights."""
        return {"weights": weights}

    def select(self, state: Arrays, cohort: Cohort) -> Sequence[str]:
        """The sites that train in this round. By default they are drawn at random."""
        return [cohort.names[at] for at in cohort.random.permutation(len(cohort.names))[: cohort.size]]

    def broadcast(self, state: Arrays, participant: str) -> Arrays:
        """What a participant is sent; it may be one that has never trained."""
        return {"weights": state["weights"]}

    def shapes(self, state: Arrays) -> dict[str, tuple[int, ...] | None]:
        """The arrays that an update must hold. `None` stands for whichever shape most updates have."""
        return {"delta": state["weights"].shape}

    @abstractmethod
    def aggregate(self, state: Arrays, updates: Updates) -> Arrays:
        """The next state. Updates have been checked for shape and finiteness."""

    def waited(self, before: Arrays, after: Arrays, updates: Updates) -> float:
        """The simulated seconds between the two states. By default the server waits for the slowest site."""
        return max(update.seconds for update in updates.values())

    def train(self, broadcast: Arrays, memory: Arrays, trainer: Trainer) -> tuple[Update, Arrays]:
        """One round at a site. Returns what it sends, and its next memory."""
        trained = trainer.train(broadcast["weights"])
        return trained.update(delta=trained.weights - broadcast["weights"]), memory

    def personalize(self, broadcast: Arrays, memory: Arrays) -> Array:
        """The weights that a site forecasts with."""
        return broadcast["weights"]


def as_arrays(values: Mapping[str, object]) -> Arrays:
    """The `values` that a strategy returned, each as an array, since only arrays can be saved and sent."""
    return {name: np.asarray(value) for name, value in values.items()}


def stacked(updates: Updates, name: str = "delta") -> Array:
    """The updates' arrays called `name`, as (participants, weights) in float64."""
    return np.stack([update.arrays[name] for update in updates.values()], dtype=np.float64)


def shares(updates: Updates) -> Array:
    """Each participant's share of all the rows."""
    rows = np.array([update.rows for update in updates.values()], dtype=np.float64)
    return rows / rows.sum()


def weighted_sum(factors: Array, updates: Updates, name: str = "delta") -> Array:
    """The sum of the updates' arrays, each times its entry of `factors` (participants,)."""
    # Not a matrix product, whose rounding depends on the number of threads.
    terms = zip(factors, updates.values(), strict=True)
    return reduce(np.add, (factor * update.arrays[name].astype(np.float64) for factor, update in terms))


def mean_delta(updates: Updates) -> Array:
    """The mean change of the weights, weighted by rows."""
    return weighted_sum(shares(updates), updates)


def squared_distances(deltas: Array) -> Array:
    """The squared distances (participants, participants) between the rows of `deltas` (participants, weights)."""
    return np.stack([((deltas - delta) ** 2).sum(axis=1) for delta in deltas])


def by_site(state: Arrays, kind: str) -> Arrays:
    """What the state holds under `kind/NAME`, in name order."""
    return {key.removeprefix(f"{kind}/"): state[key] for key in sorted(state) if key.startswith(f"{kind}/")}
