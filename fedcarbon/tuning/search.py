"""The one loop that every tuner runs in: propose, try, record."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.seeds import generator
from fedcarbon.tuning.base import Problem, Tuner
from fedcarbon.tuning.space import MAX_TRIALS, Space, Values

_PATIENCE = 200  # proposals in a row that were all tried before: the tuner has settled, or the space is used up

Outcome = float | str  # a loss, or why there is none
Objective = Callable[[Sequence[Values]], Iterable[Outcome]]  # of a batch, whose members may run side by side


@dataclass(frozen=True)
class Trial:
    """One candidate's values and its loss."""

    values: Values
    loss: float  # infinite if it failed
    failure: str = ""


@dataclass(frozen=True)
class Search:
    """The trials of a finished search, in order. The first is that of the defaults."""

    trials: tuple[Trial, ...]

    @property
    def best(self) -> Trial:
        """The trial with the least loss. A tie goes to the earliest, and so to the defaults."""
        return min(self.trials, key=lambda trial: trial.loss)

    @property
    def failed(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.failure]

    def table(self) -> pd.DataFrame:
        values = pd.DataFrame([trial.values for trial in self.trials], dtype=object)
        losses = [math.nan if trial.failure else trial.loss for trial in self.trials]
        table = pd.DataFrame({"trial": range(len(self.trials)), "loss": losses})
        return pd.concat([table.assign(failure=[trial.failure for trial in self.trials]), values], axis=1)


def each(loss: Callable[[Values], float]) -> Objective:
    """An objective that tries one candidate after another. An error fails that trial, and is kept with it."""

    def attempt(values: Values) -> Outcome:
        try:
            return float(loss(values))
        except Exception as error:
            return f"{type(error).__name__}: {' '.join(str(error).split())}"

    return lambda batch: map(attempt, batch)


def search(tuner: Tuner, space: Space, objective: Objective, *, defaults: Values, trials: int, seed: int) -> Search:
    """Minimises the objective in at most `trials` trials, none of them twice. The first is `defaults`, as given."""
    if not 1 <= trials <= MAX_TRIALS:
        raise UserError(f"trials={trials}: choose from 1 to {MAX_TRIALS:,}")
    tried: dict[str, Trial] = {}

    def key(values: Values) -> str:
        return repr(sorted(values.items()))

    def run(batch: Sequence[Values]) -> int:
        fresh = [*{key(values): values for values in batch if key(values) not in tried}.values()][: trials - len(tried)]
        for values, outcome in zip(fresh, objective(fresh) if fresh else (), strict=True):
            tried[key(values)] = _trial(values, outcome)
        return len(fresh)

    run([defaults])
    if space and trials > 1:
        places = [dimension.position(defaults[name]) if name in defaults else None for name, dimension in space.items()]
        start = np.array([0.5 if place is None else place for place in places])

        def values_at(point: Sequence[float]) -> Values:
            if np.array_equal(point, start) and None not in places:
                return defaults
            return defaults | {name: space[name].at(position) for name, position in zip(space, point, strict=True)}

        with closing(tuner.propose(Problem(space, start, trials), generator(seed, "tuning"))) as proposals:
            points, idle = next(proposals), 0
            while True:
                batch = [values_at(point) for point in points]
                idle = 0 if run(batch) else idle + len(batch)
                if len(tried) == trials or idle >= _PATIENCE:
                    break
                try:
                    points = proposals.send(np.array([tried[key(values)].loss for values in batch]))
                except StopIteration:
                    break
    found = Search(tuple(tried.values()))
    if found.best.failure:
        raise UserError(f"all {len(tried)} trials failed; that of the defaults with: {found.trials[0].failure}")
    return found


def _trial(values: Values, outcome: Outcome) -> Trial:
    if isinstance(outcome, str):
        return Trial(values, math.inf, outcome)
    return Trial(values, outcome) if math.isfinite(outcome) else Trial(values, math.inf, f"its loss is {outcome}")
