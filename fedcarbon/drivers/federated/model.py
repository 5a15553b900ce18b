"""A federated regressor as a `Model`: the stages of the scaling, then its own, and a formula from their results."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from fedcarbon.aggregation.reducers import Results
from fedcarbon.aggregation.stage import Stage
from fedcarbon.drivers.examples import Examples
from fedcarbon.drivers.federated import scaling
from fedcarbon.drivers.federated.scaling import Scaling
from fedcarbon.drivers.federated.task import TableTask
from fedcarbon.drivers.predictor import Predictor
from fedcarbon.models.base import Learner, Model
from fedcarbon.models.estimators.formulas import Formula
from fedcarbon.state import Array, Arrays, convert
from fedcarbon.training.objective import Objective


@dataclass
class EncodedRows:
    """A participant's training rows, encoded and standardised."""

    x: Array
    y: Array
    site: str  # the first, if it holds several
    scaling: Scaling
    kept: Any = None  # by the model, from one stage to the next


@dataclass(frozen=True, kw_only=True)
class TableModel(Model[TableTask, Examples, Predictor]):
    """An entry of `conf/federated_regressor`. Its other fields are the regressor's options that it can honour."""

    stands_for: tuple[str, ...]  # the `_target_` of entries in `conf/regressor`
    unmasked: ClassVar[str] = ""  # what it shares that is no sum, and so rules out secure aggregation

    @abstractmethod
    def own_stages(self, task: TableTask) -> tuple[Stage, ...]: ...

    @abstractmethod
    def step(self, stage: Stage, task: TableTask, rows: EncodedRows, results: Results) -> Arrays:
        """What a participant with these `rows` sends in one of the model's own stages, as `Learner.step` does."""

    @abstractmethod
    def formula(self, task: TableTask, scaled: Scaling, results: Results) -> Formula:
        """The fitted map from encoded columns to the standardised target. It is built from the results alone."""

    def objective(self, task: TableTask, rows: EncodedRows) -> Objective:
        raise NotImplementedError

    def stages(self, task: TableTask) -> tuple[Stage, ...]:
        return *scaling.stages(task), *self.own_stages(task)

    def rows_needed(self, task: TableTask) -> int:
        return task.fewest_rows

    def learner(self, task: TableTask, histories: Sequence[Examples], state: None) -> "TableLearner":
        return TableLearner(self, task, histories)

    def restore(self, saved: Any) -> Predictor:
        return convert(Predictor, saved)

    def predictor(self, task: TableTask, results: Results) -> Predictor:
        scaled = Scaling.of(task, results)
        return scaled.predictor(self.formula(task, scaled, results))


class TableLearner(Learner[Predictor]):
    """Encodes the rows once the scaling is known. It saves no state, so if it is lost the stages are done again."""

    def __init__(self, model: TableModel, task: TableTask, sites: Sequence[Examples]) -> None:
        self.model, self._task, self._sites = model, task, sites
        self._rows: EncodedRows | None = None

    def step(self, stage: Stage, results: Results) -> Arrays:
        if isinstance(stage, scaling.ScalingStage):
            return stage.compute(self._task, self._sites, results)
        if self._rows is None:
            scaled, names = Scaling.of(self._task, results), self._sites[0].site
            assert names is not None
            self._rows = EncodedRows(*scaled.inputs(self._sites), str(names[0]), scaled)
        return self.model.step(stage, self._task, self._rows, results)

    def forecaster(self, site: str, results: Results) -> Predictor:
        return self.model.predictor(self._task, results)

    def objective(self) -> Objective:
        assert self._rows
        return self.model.objective(self._task, self._rows)
