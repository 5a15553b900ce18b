"""How good predictions were. A score that is undefined is NaN; no row is dropped to make it defined."""

import numpy as np

from fedcarbon.evaluation.metrics import accuracy
from fedcarbon.state import Array

_LEWIS = ((10, "high"), (20, "good"), (50, "feasible"), (np.inf, "low"))


def scores(actual: Array, predicted: Array, inputs: int) -> dict[str, float]:
    """The accuracy of predictions by measure, for a model with this many `inputs`."""
    found = {key: float(value) for key, value in accuracy(actual, predicted).items() if key != "n"}
    return found | {"adjusted_r2": adjusted(found["r2"], len(actual), inputs)}


def adjusted(r2: float, rows: int, inputs: int) -> float:
    """R2 adjusted for the number of inputs; NaN if the rows are too few for them."""
    return 1 - (1 - r2) * (rows - 1) / (rows - inputs - 1) if rows > inputs + 1 else np.nan


def grade(mape: float) -> str:
    """The accuracy that a MAPE stands for, after Lewis (1982)."""
    return next((name for limit, name in _LEWIS if mape <= limit), "")
