"""The neural regressors, trained in rounds by any strategy. A round is an epoch at each site."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic import PositiveInt

from fedcarbon.aggregation.reducers import Results
from fedcarbon.aggregation.stage import ROUNDS, Stage
from fedcarbon.drivers.federated.model import EncodedRows, TableModel
from fedcarbon.drivers.federated.scaling import Scaling
from fedcarbon.drivers.federated.task import TableTask
from fedcarbon.models.estimators.formulas import Body, Formula
from fedcarbon.state import Arrays
from fedcarbon.strategies.base import Rate, Strength
from fedcarbon.training.objective import Objective

if TYPE_CHECKING:
    from fedcarbon.drivers.regressors.neural import NeuralRegressor


@dataclass(frozen=True, kw_only=True)
class FederatedNetwork(TableModel):
    """A `NeuralRegressor` that is trained in rounds. An option that is not set has that estimator's default."""

    body: Body | None = None
    sizes: tuple[PositiveInt, ...] | None = None
    batch: PositiveInt | None = None
    learning_rate: Rate | None = None
    weight_decay: Strength | None = None

    def own_stages(self, task: TableTask) -> tuple[Stage, ...]:
        return Stage("features"), ROUNDS

    def step(self, stage: Stage, task: TableTask, rows: EncodedRows, results: Results) -> Arrays:
        rows.kept = self._estimator(task).objective(rows.x, rows.y)
        return {}

    def objective(self, task: TableTask, rows: EncodedRows) -> Objective:
        return rows.kept

    def formula(self, task: TableTask, scaled: Scaling, results: Results) -> Formula:
        return self._estimator(task).formula_of(results[ROUNDS.name]["weights"])

    def _estimator(self, task: TableTask) -> "NeuralRegressor":
        from fedcarbon.drivers.regressors.neural import NeuralRegressor

        options = {key: value for key, value in vars(self).items() if key != "stands_for" and value is not None}
        return NeuralRegressor(**options, random_state=task.seed)
