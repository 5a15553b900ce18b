"""Regressions on the rows as a table, one for each band of leads."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from fedcarbon.aggregation.reducers import Results
from fedcarbon.aggregation.schema import ArraySpec, Schema
from fedcarbon.aggregation.stage import Stage
from fedcarbon.common.seeds import generator
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.job import Share, Task
from fedcarbon.models.base import ROWS_TO_SHARE, Forecaster, Learner
from fedcarbon.models.estimators.elm import HiddenLayer
from fedcarbon.models.estimators.exports import exported
from fedcarbon.models.estimators.formulas import Formula
from fedcarbon.models.estimators.lssvm import lssvm
from fedcarbon.models.windowed.base import WINDOWS, Windowed, WindowedForecaster, WindowedLearner
from fedcarbon.models.windowed.windows import WindowExamples, WindowRows, band
from fedcarbon.state import Array, Arrays, convert, summed

Positive = Annotated[float, Field(ge=1e-6, le=1e6)]


@dataclass(frozen=True)
class ByBand:
    formulas: tuple[Formula, ...]

    def __call__(self, rows: WindowRows) -> Array:
        moves, bands = np.zeros(rows.leads.shape), band(rows.leads)
        for number, formula in enumerate(self.formulas):
            moves[bands == number] = formula(rows.table(bands == number))
        return moves


@dataclass(frozen=True)
class Tabular(Windowed):
    """Support vectors and deep trees are a site's very rows, so they are not federated."""

    modes: ClassVar[tuple[str, ...]] = ("local", "centralized")
    keeps_rows: ClassVar[bool] = True

    @abstractmethod
    def regress(self, x: Array, y: Array, seed: int) -> Formula: ...

    def rule(self, examples: WindowExamples, seed: int) -> ByBand:
        return ByBand(tuple(self.regress(x, y, seed) for x, y in examples.by_band()))

    def learner(self, task: Task, histories: Sequence[SiteSeries], state: Any) -> Learner:
        return _TabularLearner(self, task, histories, state)

    def restore(self, saved: Any) -> Forecaster:
        return convert(WindowedForecaster[ByBand], saved)


class _TabularLearner(WindowedLearner):
    def forecaster(self, site: str, results: Results) -> Forecaster:
        return WindowedForecaster(self.state.windows[site], self._rule)

    @cached_property
    def _rule(self) -> ByBand:
        return self.model.rule(self.examples, self.task.seed)


@dataclass(frozen=True)
class _KernelMachine(Tabular):
    c: Positive = 2.0
    gamma: Positive = 0.05  # times the mean squared difference of two rows' inputs
    rows: Annotated[int, Field(ge=10, le=10_000)] = 2000  # that are drawn from more, as time grows with their cube

    def sample(self, x: Array, y: Array, seed: int) -> tuple[Array, Array]:
        drawn = np.sort(generator(seed, "rows").permutation(len(x))[: self.rows])
        return x[drawn], y[drawn]


@dataclass(frozen=True)
class Svr(_KernelMachine):
    imports = ("sklearn.svm",)
    epsilon: Positive = 0.3

    def regress(self, x: Array, y: Array, seed: int) -> Formula:
        from sklearn.svm import SVR

        machine = SVR(C=self.c, gamma=self.gamma / x.shape[1], epsilon=self.epsilon)
        return exported(machine.fit(*self.sample(x, y, seed)))


@dataclass(frozen=True)
class Lssvm(_KernelMachine):
    imports = ("sklearn.metrics.pairwise",)

    def regress(self, x: Array, y: Array, seed: int) -> Formula:
        return lssvm(*self.sample(x, y, seed), self.c, self.gamma / x.shape[1])


@dataclass(frozen=True)
class RandomForest(Tabular):
    imports = ("sklearn.ensemble",)
    trees: Annotated[int, Field(ge=1, le=2000)] = 50
    leaf: Annotated[int, Field(ge=1, le=10_000)] = 10  # its fewest rows
    columns: Share = 0.33  # that are tried at a split
    rows: Annotated[int, Field(ge=10, le=1_000_000)] = 5000  # the most that a tree is grown on

    def regress(self, x: Array, y: Array, seed: int) -> Formula:
        from sklearn.ensemble import RandomForestRegressor

        forest = RandomForestRegressor(
            self.trees,
            min_samples_leaf=self.leaf,
            max_features=self.columns,
            max_samples=min(self.rows, len(x)),
            random_state=generator(seed, "forest").integers(2**31),
        )
        return exported(forest.fit(x, y))


@dataclass(frozen=True)
class Elm(Tabular):
    """One exchange of summed normal equations gives the machine that pooled rows would."""

    modes = Windowed.modes
    keeps_rows = False
    hidden: Annotated[int, Field(ge=1, le=2000)] = 128
    gain: Positive = 0.1
    penalty: Positive = 1.0

    def regress(self, x: Array, y: Array, seed: int) -> Formula:
        layer = self.layer(x.shape[1], seed)
        return layer.solve(layer.equations(x, y), self.penalty)

    def stages(self, task: Task) -> tuple[Stage, ...]:
        equations = ArraySpec((self.hidden + 1, self.hidden + 2))
        return (Stage(WINDOWS.name, Schema({f"band {band}": equations for band in range(task.horizon.bit_length())})),)

    def layer(self, inputs: int, seed: int) -> HiddenLayer:
        return HiddenLayer.drawn(inputs, self.hidden, self.gain, seed)

    def learner(self, task: Task, histories: Sequence[SiteSeries], state: Any) -> Learner:
        return _ElmLearner(self, task, histories, state)


class _ElmLearner(WindowedLearner):
    def step(self, stage: Stage, results: Results) -> Arrays:
        super().step(stage, results)
        return summed(
            {f"band {number}": self._layer(x).equations(x, y)}
            for examples in self.state.examples.values()
            for number, (x, y) in enumerate(examples.by_band())
            if len(x) > ROWS_TO_SHARE
        )

    def forecaster(self, site: str, results: Results) -> Forecaster:
        """A site adds its own rows where they were too few to send, or no sums came."""
        (sums,), formulas = results.values(), []
        for number, (x, y) in enumerate(self.state.examples[site].by_band()):
            layer, equations = self._layer(x), sums.get(f"band {number}", np.zeros(()))
            if len(x) <= ROWS_TO_SHARE or f"band {number}" not in sums:
                equations = equations + layer.equations(x, y)
            formulas.append(layer.solve(equations, self.model.penalty))
        alone = f"fitted alone, as sums are shared only over {ROWS_TO_SHARE} rows or more, and never under privacy=dp"
        notes = () if sums else (alone,)
        return WindowedForecaster(self.state.windows[site], ByBand(tuple(formulas)), notes)

    def _layer(self, x: Array) -> HiddenLayer:
        return self.model.layer(x.shape[1], self.task.seed)
