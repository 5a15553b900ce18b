"""Networks whose weights a strategy federates. They differ only in how they read the window."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat

from fedcarbon.aggregation.reducers import Results
from fedcarbon.aggregation.stage import ROUNDS, Stage
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.job import Task
from fedcarbon.models.base import Forecaster, Learner
from fedcarbon.models.windowed.base import WINDOWS, Windowed, WindowedForecaster, WindowedLearner
from fedcarbon.models.windowed.windows import WindowRows
from fedcarbon.state import Array, convert
from fedcarbon.training.objective import Objective


@dataclass(frozen=True)
class Neural(Windowed):
    imports = ("fedcarbon.models.windowed.network",)
    encoder: Literal["mlp", "lstm", "bilstm", "gru"] = "mlp"
    hidden: Annotated[int, Field(ge=2, le=1024)] = 32
    learning_rate: PositiveFloat = 0.005
    epochs: Annotated[float, Field(gt=0, le=100)] = 1.0  # in each round

    def stages(self, task: Task) -> tuple[Stage, ...]:
        return WINDOWS, ROUNDS

    def learner(self, task: Task, histories: Sequence[SiteSeries], state: Any) -> Learner:
        return _NeuralLearner(self, task, histories, state)

    def restore(self, saved: Any) -> Forecaster:
        return convert(WindowedForecaster[TrainedNetwork], saved)


@dataclass(frozen=True)
class TrainedNetwork:
    encoder: str
    hidden: int
    weights: Array

    def __call__(self, rows: WindowRows) -> Array:
        from fedcarbon.models.windowed.network import network

        return network(self.encoder, self.hidden, rows).predict(self.weights, rows)


class _NeuralLearner(WindowedLearner):
    def objective(self) -> Objective:
        from fedcarbon.models.windowed.network import AbsoluteError

        return AbsoluteError(self.model, self.examples, len(self.state.examples), self.task.seed)

    def forecaster(self, site: str, results: Results) -> Forecaster:
        trained = TrainedNetwork(self.model.encoder, self.model.hidden, results[ROUNDS.name]["weights"])
        return WindowedForecaster(self.state.windows[site], trained)
