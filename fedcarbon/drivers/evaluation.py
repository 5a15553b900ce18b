"""Every contender on the same splits, and with them the one that each split's training rows would choose."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.progress import Progress, quiet
from fedcarbon.common.seeds import generator
from fedcarbon.common.wording import counted, listed
from fedcarbon.drivers import splits
from fedcarbon.drivers.encoding import Encoding
from fedcarbon.drivers.examples import Examples
from fedcarbon.drivers.predictor import FittedRegressor, Predictor, Refusal
from fedcarbon.drivers.regressors import entries
from fedcarbon.drivers.scores import grade, scores
from fedcarbon.drivers.settings import RegressSettings
from fedcarbon.drivers.training import train
from fedcarbon.state import Array
from fedcarbon.training import devices

CHOSEN = "chosen"
MEASURES = ("r2", "adjusted_r2", "rmse", "mae", "mape", "seconds")
FEDERATED_MODELS = ("ridge", "xgboost", "mlp")  # the default with a mode
FEWEST_ROWS = 10
MOST_CELLS = 50_000_000  # the default models hold some ten copies, at 8 bytes a cell


class Trainer(Protocol):
    """Trains the models in `names` on the examples, in one place or across sites."""

    def __call__(
        self,
        examples: Examples,
        settings: RegressSettings,
        seed: int,
        names: Sequence[str],
        test: Examples | None = None,
    ) -> Sequence[FittedRegressor | Refusal]: ...


@dataclass(frozen=True)
class SplitResult:
    """One contender on one split."""

    split: int
    name: str
    model: str  # differs from the name only for the chosen one
    scores: dict[str, float]
    predicted: Array
    options: dict[str, Any]
    facts: dict[str, Any]


@dataclass(frozen=True)
class Evaluation:
    """The results of every contender on every split."""

    examples: Examples
    rule: splits.Rule
    splits: list[splits.Split]
    trials: list[SplitResult]
    first: dict[str, Predictor]  # each contender as the first split trained it
    notes: list[str]

    @cached_property
    def by_split(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"name": trial.name, "split": trial.split, "model": trial.model, **trial.scores}
            | {"options": ", ".join(f"{key}={value}" for key, value in trial.options.items())}
            for trial in self.trials
        )

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """Each contender's mean scores over the splits, and their standard deviations, with the least RMSE first."""
        each = self.by_split.groupby("name", sort=False)
        board: dict[str, pd.Series] = {}
        for key in MEASURES:
            board |= {key: each[key].mean(skipna=False), f"{key}_std": each[key].std(skipna=False)}
            if key == "mape":
                board["grade"] = board[key].map(grade)
        table = pd.DataFrame(board).assign(validation_rmse=each["validation_rmse"].mean()).reset_index()
        return table.sort_values("rmse", kind="stable", ignore_index=True)

    @cached_property
    def ranking(self) -> list[str]:
        """The models that can be saved, best first by their validation error. No test score is used."""
        unsaved = {trial.name for trial in self.trials if not trial.facts.get("can_save", True)}
        means = self.by_split.groupby("name", sort=False)["validation_rmse"].mean()
        means = means.drop([CHOSEN, *unsaved], errors="ignore")
        if not len(means):
            raise UserError(f"{listed(sorted(unsaved))} cannot be saved with these options; add a model that can")
        return list(means.sort_values(kind="stable").index)

    @property
    def guesses(self) -> dict[str, float]:
        """The MAE of guesses that use no drivers: the training rows' mean, and in time order their latest value."""
        rows, misses = self.examples, defaultdict(list)
        site = np.zeros(len(rows)) if rows.site is None else rows.site
        for known, held in self.splits:
            mean = rows.target[known].mean()
            guessed = {"mean": mean}
            if self.rule == "time" and rows.time is not None:
                by_time = pd.Series(rows.target[known]).groupby([site[known], rows.time[known]]).mean()
                guessed["last value"] = by_time.groupby(level=0).last().reindex(site[held]).fillna(mean).to_numpy()
            for name, guess in guessed.items():
                misses[name].append(np.abs(rows.target[held] - guess).mean())
        return {name: float(np.mean(each)) for name, each in misses.items()}

    def of(self, name: str) -> list[SplitResult]:
        return [trial for trial in self.trials if trial.name == name]

    def predictions(self, name: str) -> pd.DataFrame:
        """A contender's predictions for the test rows of every split."""
        pieces = []
        for trial in self.of(name):
            rows = self.examples.take(self.splits[trial.split].test)
            keys = {key: column for key, column in (("site", rows.site), ("time", rows.time)) if column is not None}
            values = {"actual": rows.target, "predicted": trial.predicted}
            pieces.append(pd.DataFrame({"split": trial.split, "row": rows.features.index, **keys, **values}))
        return pd.concat(pieces, ignore_index=True)


@contextmanager
def trainer(settings: RegressSettings) -> Iterator[Trainer]:
    """The function that trains models under these settings. With a `mode`, its workers live as long as the context."""
    if settings.mode is None:
        with devices.using(settings.device):
            yield train
        return
    from fedcarbon.drivers.federated import training

    with training.trainer(settings) as across_sites:
        yield across_sites


def sampled(examples: Examples, settings: RegressSettings) -> Examples:
    """A seeded sample of at most `settings.rows` rows."""
    if settings.rows is None or len(examples) <= settings.rows:
        return examples
    rows = np.sort(generator(settings.seed, "rows").permutation(len(examples))[: settings.rows])
    note = f"Used a sample of {settings.rows:,} of the {len(examples):,} rows"
    return replace(examples.take(rows), notes=(*examples.notes, note))


def evaluate(
    examples: Examples, settings: RegressSettings, train: Trainer = train, progress: Progress = quiet
) -> Evaluation:
    """Trains and tests each contender on each split of `examples`, with `train` from `trainer`."""
    rule = splits.rule_of(examples, settings)
    _check(examples, rule)
    names, outer = _names(examples, settings), splits.outer(examples, settings)
    trials: list[SplitResult] = []
    first: dict[str, Predictor] = {}
    refused: dict[str, str] = {}
    told = {*names} if settings.models or settings.mode else set()  # a default that does not suit the table goes unsaid
    for at, (known, held) in enumerate(outer):
        progress(f"split {at + 1} of {len(outer)}", at / (len(outer) + 1))
        test = examples.take(held)
        running = [name for name in names if name not in refused]
        for fit in train(examples.take(known), settings, settings.seed + at, running, test=test):
            if isinstance(fit, Refusal):
                refused[fit.name] = fit.reason
                continue
            trial = _tested(at, fit, test)
            if isinstance(trial, str):
                refused[fit.name] = f"on test rows, {trial}"
                told.add(fit.name)
            else:
                trials.append(trial)
                first.setdefault(fit.name, fit.predictor)
        wrong = [name for name in settings.regressor if name in refused]
        if wrong:
            raise UserError(f"{wrong[0]} cannot run with the options under regressor.{wrong[0]}: {refused[wrong[0]]}")
        # A model that misses a split would be ranked on other rows than the rest.
        trials = [trial for trial in trials if trial.name not in refused]
        if not trials:
            raise UserError("; ".join(f"{name} cannot run: {reason}" for name, reason in [*refused.items()][:2]))
    notes = [f"Left out {name}: {reason}" for name, reason in refused.items() if name in told]
    notes += dict.fromkeys(note for trial in trials for note in trial.facts.get("notes", ()))
    return Evaluation(examples, rule, outer, [*_chosen(trials), *trials], first, notes)


def _names(examples: Examples, settings: RegressSettings) -> Sequence[str]:
    """The models to compare. One whose options are set takes part."""
    models = settings.models or (() if settings.mode is None else FEDERATED_MODELS)
    return list(dict.fromkeys([*entries.chosen(models, len(examples)), *settings.regressor]))


def _tested(split: int, fit: FittedRegressor, test: Examples) -> SplitResult | str:
    try:
        predicted = fit.predictor(test.features, test.site)
    except UserError as error:
        return str(error)
    if not np.isfinite(predicted).all():
        return "its predictions are not finite"
    measured = fit.tested or scores(test.target, predicted, len(fit.facts.get("selected", test.features.columns)))
    measured = measured | {"seconds": fit.seconds, "validation_rmse": fit.validation}
    return SplitResult(split, fit.name, fit.name, measured, predicted, fit.options, fit.facts)


def _chosen(trials: list[SplitResult]) -> list[SplitResult]:
    """For each split, the contender with the least validation error, under the name `CHOSEN`."""
    validated = [trial for trial in trials if np.isfinite(trial.scores["validation_rmse"])]
    if len({trial.name for trial in validated}) < 2:
        return []
    rivals = [[trial for trial in validated if trial.split == at] for at in sorted({one.split for one in validated})]
    return [replace(min(rival, key=lambda trial: trial.scores["validation_rmse"]), name=CHOSEN) for rival in rivals]


def _check(examples: Examples, rule: splits.Rule) -> None:
    target, rows = f"{examples.source}, column {examples.target_name!r}", examples.features.index
    distinct = len(np.unique(examples.groups))
    if distinct < FEWEST_ROWS:
        has = f"only {counted(distinct, 'distinct row')} (row {listed(rows, 9)})" if distinct else "no row"
        raise UserError(f"{target} has a value in {has}; at least {FEWEST_ROWS} are needed")
    if not np.ptp(examples.target):
        raise UserError(f"{target} is {examples.target[0]:g} in every row; choose a target that varies")
    width = len(Encoding.of(examples.features).columns)
    if len(examples) * width > MOST_CELLS:
        size = f"{len(examples):,} rows of {width:,} encoded columns are over the limit of {MOST_CELLS:,} cells"
        raise UserError(f"{examples.source}: {size}; set rows={MOST_CELLS // width}, or choose fewer features")
    times = len(np.unique(splits.units(examples, rule)))
    if times < splits.FEWEST_TIMES:
        has = f"{examples.time_name!r} has only {counted(times, 'value')}"
        raise UserError(f"{examples.source}, column {has}, too few to split in time order; set split=grouped")
