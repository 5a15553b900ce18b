"""Which rows train and which test. The same rule divides a split's training rows again, to tune and to choose."""

import math
from typing import Literal, NamedTuple

import numpy as np

from fedcarbon.drivers.examples import Examples
from fedcarbon.drivers.settings import RegressSettings
from fedcarbon.state import Array

Rule = Literal["grouped", "time", "random"]
FOLDS = 5
FEWEST_TIMES = 4  # to train, to choose and to test in their order


class Split(NamedTuple):
    """Positions of rows. A list of these is a `cv` for scikit-learn."""

    train: Array
    test: Array


def rule_of(examples: Examples, settings: RegressSettings) -> Rule:
    """How the rows are split: as `split=` says, else in time order if they have times, else by groups."""
    return settings.split or ("grouped" if examples.time is None else "time")


def units(examples: Examples, rule: Rule) -> Array:
    """Numbers the rows from 0 up, alike for those that must stay together. Under `time` the numbers are in order."""
    if rule == "random":
        return np.arange(len(examples))
    if rule == "time" and examples.time is not None:
        return np.unique(examples.time, return_inverse=True)[1]
    return examples.groups


def outer(examples: Examples, settings: RegressSettings) -> list[Split]:
    """The splits into training and test rows on which the models are scored."""
    rule = rule_of(examples, settings)
    unit = units(examples, rule)
    count, splits = int(unit.max()) + 1, settings.splits or (3 if rule == "time" else 5)
    if rule == "time":
        # The latest window first. Each further one ends earlier, and the last well into the second half.
        ends = sorted({round(count * (1 - at * min(0.1, 0.4 / splits))) for at in range(splits)}, reverse=True)
        starts = {end: end - math.ceil(settings.test_size * end) for end in ends}
        return [_window(unit, start, end) for end, start in starts.items() if start >= 2]
    # For the same seed, `random` gives the rows of scikit-learn's train_test_split.
    tested = math.ceil(settings.test_size * count)
    orders = (np.random.RandomState(settings.seed + at).permutation(count) for at in range(splits))
    return [_holding(unit, order[:tested]) for order in orders]


def inner(examples: Examples, settings: RegressSettings, seed: int) -> list[Split]:
    """Folds of a split's training rows. The more rows there are, the fewer folds it takes to rank the models."""
    rule = rule_of(examples, settings)
    unit = units(examples, rule)
    count = int(unit.max()) + 1
    used = settings.folds or (FOLDS if len(examples) < 1000 else 3 if len(examples) < 3000 else 1)
    if rule == "time":
        size = max(1, min(count // FOLDS, count // (2 * used)))
        return [_window(unit, end - size, end) for end in range(count, size, -size)[:used]]
    return folds(unit, max(used, FOLDS), seed)[:used]


def folds(unit: Array, count: int, seed: int) -> list[Split]:
    """Up to `count` random folds, in which each row is tested once, together with the rest of its `unit`."""
    order = np.random.default_rng(seed).permutation(unit.max() + 1)
    return [_holding(unit, held) for held in np.array_split(order, min(count, len(order)))]


def _holding(unit: Array, held: Array) -> Split:
    tested = np.isin(unit, held)
    return Split(np.flatnonzero(~tested), np.flatnonzero(tested))


def _window(unit: Array, start: int, end: int) -> Split:
    return Split(np.flatnonzero(unit < start), np.flatnonzero((unit >= start) & (unit < end)))
