"""The contract of a model: settings, from which come a learner, from which comes a forecaster for each site."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol

from typing_extensions import TypeVar

from fedcarbon.aggregation.reducers import Results
from fedcarbon.aggregation.stage import Stage
from fedcarbon.job import Task
from fedcarbon.state import Array, Arrays
from fedcarbon.training.objective import Objective

if TYPE_CHECKING:
    from fedcarbon.datasets.series import SiteSeries

ROWS_TO_FIT = 8
ROWS_TO_SHARE = 30  # sums over fewer rows would say too much about each


@dataclass(frozen=True)
class Prediction:
    """A forecaster's output. The arrays are (origins, leads), in the site's unit."""

    point: Array
    spread: Array  # the expected absolute error, roughly: calibration turns it into quantiles
    parts: Arrays = field(default_factory=dict)  # need not add up to `point`
    insights: dict[str, float] = field(default_factory=dict)  # unit-free facts for the report
    notes: tuple[str, ...] = ()


class Forecaster(Protocol):
    """One site's fitted model. It is a dataclass of arrays and plain values, so that it can be saved."""

    def predict(self, series: SiteSeries, origins: Array) -> Prediction:
        """Forecasts every lead from each of `origins`, which are ascending positions in `series`.

        A row may depend on nothing observed after its origin.
        """


def unseen(series: SiteSeries, origins: Array, fitted_to: float) -> Array:
    """A mask of the `origins` whose targets the model was not fitted to. The others serve only to calibrate intervals.

    `fitted_to` is the time of the last training step, in seconds.
    """
    seconds = series.values.index.as_unit("s").asi8
    return seconds[origins] >= min(fitted_to, seconds[-1])


T = TypeVar("T", default=Task)  # what the sites agreed on
D = TypeVar("D", default="SiteSeries")  # one site's training data
F = TypeVar("F", default=Forecaster)  # one site's fitted model


class Learner(ABC, Generic[F]):
    """A fit in progress, on the histories that one participant holds."""

    state: Any = None  # a dataclass with all that the stages have worked out so far

    def step(self, stage: Stage, results: Results) -> Arrays:
        """Does a stage's local work, given the earlier stages' results. Returns the arrays that its schema lists."""
        raise NotImplementedError(stage.name)

    def release(self, stage: Stage, statistics: Arrays) -> Arrays:
        """What is sent in place of a step's `statistics` under differential privacy, to be clipped to a length of one.

        The names and shapes get no noise, so they may depend on nothing but the task and the site's description.
        """
        raise NotImplementedError(stage.name)

    def objective(self) -> Objective:
        """The loss to train on, for a model whose stages include `ROUNDS`."""
        raise NotImplementedError

    @abstractmethod
    def forecaster(self, site: str, results: Results) -> F:
        """The fitted model of `site`, once all the stages have their `results`."""


class Model(ABC, Generic[T, D, F]):
    """A way to fit the sites' data. It is a frozen dataclass, whose fields are the `model.*` settings.

    The server builds it too, so it imports heavy libraries only on demand.
    """

    imports: ClassVar[tuple[str, ...]] = ()  # heavy modules, which workers import while the data is being read
    modes: ClassVar[tuple[str, ...]] = ("federated", "local", "centralized")  # in any other, each site fits it alone
    # Which of "batch", "epochs", "loss" and "validation" its objective takes; see `training/objective.py`.
    trains_with: ClassVar[tuple[str, ...]] = ()
    keeps_rows: ClassVar[bool] = False  # whether a site's fit holds its data, and so is saved with it, not in `model/`

    def check(self) -> None:
        """Raises `UserError` if this machine lacks something that fitting needs."""

    def stages(self, task: T) -> tuple[Stage, ...]:
        """The stages of a fit, in order."""
        return ()

    def rows_needed(self, task: T) -> int:
        """The fewest observations that a site needs to take part."""
        return ROWS_TO_FIT

    @abstractmethod
    def learner(self, task: T, histories: Sequence[D], state: Any) -> Learner[F]:
        """Begins a fit on one participant's `histories`, or with a saved learner's `state` takes it up again."""

    @abstractmethod
    def restore(self, saved: Any) -> F:
        """A site's fitted model, from the dicts and arrays that it was saved as."""


class LocalModel(Model):
    """A model that each site fits alone, whatever the mode."""

    modes = ("local",)

    @abstractmethod
    def fit(self, history: SiteSeries, task: Task) -> Forecaster:
        """Fits one site's history."""

    def learner(self, task: Task, histories: Sequence[SiteSeries], state: Any) -> Learner:
        self.check()
        return _LocalLearner(self, task, {history.name: history for history in histories})


@dataclass
class _LocalLearner(Learner):
    model: LocalModel
    task: Task
    histories: Mapping[str, SiteSeries]

    def forecaster(self, site: str, results: Results) -> Forecaster:
        return self.model.fit(self.histories[site], self.task)
