"""What the windowed models have in common: their first stage, and how a fitted rule becomes a forecast."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import Annotated, Any, Generic, Protocol, TypeVar

import numpy as np
from pydantic import Field

from fedcarbon.aggregation.reducers import Results
from fedcarbon.aggregation.stage import Stage
from fedcarbon.common.errors import UserError
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.job import Task
from fedcarbon.models.base import Learner, Model, Prediction, unseen
from fedcarbon.models.windowed.decomposition import Decomposition, Method
from fedcarbon.models.windowed.windows import LARGEST, WindowExamples, WindowRows, Windows
from fedcarbon.state import Array, Arrays, convert

WINDOWS = Stage("windows")  # in which each site makes its rows
_PAIRS = 50_000  # of origin and lead, at a time


@dataclass(frozen=True, kw_only=True)
class Windowed(Model):
    window: Annotated[int, Field(ge=2, le=512)] | None = None  # by default two seasons, from 4 to 48 steps
    decomposition: Method | None = None
    components: Annotated[int, Field(ge=2, le=16)] = 8  # of the decomposition

    def check(self) -> None:
        if self.decomposition == "eemd" and not find_spec("PyEMD"):
            raise UserError("model.decomposition=eemd needs an extra; use vmd, or pip install '.[eemd]'")

    def stages(self, task: Task) -> tuple[Stage, ...]:
        return (WINDOWS,)

    def windows(self, history: SiteSeries, task: Task) -> Windows:
        decomposition = Decomposition(self.decomposition, self.components, task.seed) if self.decomposition else None
        return Windows.fit(history, task, self.window or min(max(2 * task.frequency.season, 4), 48), decomposition)


@dataclass
class WindowedState:
    windows: dict[str, Windows] = field(default_factory=dict)
    examples: dict[str, WindowExamples] = field(default_factory=dict)


class WindowedLearner(Learner):
    state: WindowedState

    def __init__(self, model: Any, task: Task, histories: Sequence[SiteSeries], state: Any) -> None:
        model.check()
        self.state = WindowedState() if state is None else convert(WindowedState, state)
        self.model, self.task, self._histories = model, task, histories

    def step(self, stage: Stage, results: Results) -> Arrays:
        for history in self._histories:
            self.state.windows[history.name] = windows = self.model.windows(history, self.task)
            self.state.examples[history.name] = windows.examples(history)
        return {}

    @property
    def examples(self) -> WindowExamples:
        """Of all the participant's sites."""
        return WindowExamples.join([*self.state.examples.values()])


class Rule(Protocol):
    def __call__(self, rows: WindowRows) -> Array:
        """(origins, leads), in typical moves."""


R = TypeVar("R", bound=Rule)


@dataclass(frozen=True)
class WindowedForecaster(Generic[R]):
    windows: Windows
    rule: R
    notes: tuple[str, ...] = ()

    def predict(self, series: SiteSeries, origins: Array) -> Prediction:
        windows, horizon = self.windows, self.windows.task.horizon
        effect, adjusted = windows.seasonality.split(series, horizon)
        # On the origins that it was fitted to, a rule would flatter the intervals. No move errs on the wide side.
        new = np.flatnonzero(unseen(series, origins, windows.fitted_to))
        moves, size = np.zeros((len(origins), horizon)), max(_PAIRS // horizon, 1)
        for chunk in (new[start : start + size] for start in range(0, len(new), size)):
            leads = np.tile(np.arange(1, horizon + 1), (len(chunk), 1))
            moves[chunk] = self.rule(windows.rows(series, origins[chunk], leads)).clip(-LARGEST, LARGEST)
        paths = adjusted[origins, None] + moves * windows.moves
        return replace(windows.seasonality.rejoin(paths, effect, origins, windows.moves), notes=self.notes)
