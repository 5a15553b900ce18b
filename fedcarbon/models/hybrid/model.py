"""The hybrid model: ARIMA-GARCH and regression features, an LSTM with attention, and an XGBoost head."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, PositiveFloat

from fedcarbon.aggregation.stage import ROUNDS, Stage
from fedcarbon.common.frequency import DAY
from fedcarbon.job import Task
from fedcarbon.models.base import Forecaster, Learner, Model
from fedcarbon.models.hybrid import stages
from fedcarbon.state import convert

if TYPE_CHECKING:
    from fedcarbon.datasets.series import SiteSeries

ATTENTION_SIZE = 8


@dataclass(frozen=True)
class Hybrid(Model):
    """The default model. Its fields are the `model.*` settings of docs/model.md, and `learner.py` does its stages."""

    imports = ("fedcarbon.models.hybrid.learner",)  # PyTorch and XGBoost wait, since annual data needs neither

    arima: bool = True
    garch: bool = True
    lstm: bool | None = None  # by default, unless the data is annual
    head: Literal["both", "federated", "local", "none"] | None = None  # by default `both`, unless the data is annual
    pool: bool = True  # whether sites share their regressions' summed statistics
    blend: bool = True  # whether held-out rows weigh the corrections; if not, their mean is added whole
    chronos: bool = False  # whether Chronos-2 joins each site's combination
    hidden: Annotated[int, Field(ge=2, le=1024)] | None = None
    learning_rate: PositiveFloat = 0.012
    epochs: Annotated[float, Field(gt=0, le=100)] = 0.5  # in each round
    tree_exchanges: Annotated[int, Field(ge=3, le=40)] = 6

    def check(self) -> None:
        if self.chronos:
            from fedcarbon.models.chronos import Chronos

            Chronos().check()

    def stages(self, task: Task) -> tuple[Stage, ...]:
        # Under differential privacy, pooled coefficients help only a site that has a pooled calendar to apply them to.
        worth_budget = float(self.pool and bool(task.calendars))
        listed = [
            stages.calendar(task, 0.8 * worth_budget),
            stages.dynamics(task, 0.2 * worth_budget),
            stages.features(self.shares_trees(task)),
        ]
        if self.has_network(task):
            listed.append(ROUNDS)
        if self.shares_trees(task):
            listed += stages.shared_trees(task, self.tree_exchanges)
        elif self.corrections(task)[1]:
            listed.append(Stage(stages.POOLED_TREES))
        return (*listed, stages.blend(task)) if any(self.corrections(task)) else tuple(listed)

    def width(self, task: Task) -> int:
        """Of the LSTM. Weekly and coarser data has few rows to fill a large one."""
        return self.hidden or (40 if task.frequency.seconds <= DAY else 16)

    def shares_trees(self, task: Task) -> bool:
        """A lone participant has all the rows, and needs nothing but plain XGBoost."""
        return self.corrections(task)[1] and len(task.participants) > 1

    def corrections(self, task: Task) -> tuple[bool, bool, bool]:
        """Which are in use: the network, the shared trees, the site's own. In local mode all trees are its own."""
        head = self.head or ("both" if task.frequency.season > 1 else "none")
        shared = head in ("both", "federated") and bool(task.participants)
        return self.has_network(task), shared, head in ("both", "local") or (head == "federated" and not shared)

    def has_network(self, task: Task) -> bool:
        """A few dozen annual values cannot train a network or trees, so by default annual data has neither."""
        return task.frequency.season > 1 if self.lstm is None else self.lstm

    def learner(self, task: Task, histories: Sequence[SiteSeries], state: Any) -> Learner:
        from fedcarbon.models.hybrid.learner import HybridLearner

        self.check()
        return HybridLearner(self, task, histories, state)

    def restore(self, saved: Any) -> Forecaster:
        from fedcarbon.models.hybrid.forecaster import HybridForecaster

        self.check()
        return convert(HybridForecaster, saved)
