"""A trained model, from a table's columns to the target."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fedcarbon.drivers.encoding import Encoding
from fedcarbon.models.estimators.formulas import Formula
from fedcarbon.state import Array


@dataclass(frozen=True)
class Predictor:
    """An encoding and the formula that follows it."""

    encoding: Encoding
    formula: Formula  # in the target's unit; for a site without one of its own
    by_site: dict[str, "Predictor"] = field(default_factory=dict)
    floor: float | None = None  # below which it predicts nothing

    def __call__(self, features: pd.DataFrame, site: Array | None = None) -> Array:
        """The prediction for each row of `features`. `site` has each row's site."""
        predicted = self.formula(self.encoding(features))
        for name, own in self.by_site.items():
            rows = np.flatnonzero(site == name)
            if len(rows):
                predicted[rows] = own(features.iloc[rows])
        return self.bounded(predicted)

    def bounded(self, values: Array) -> Array:
        """The values, raised to the floor where they are below it."""
        return values if self.floor is None else np.maximum(values, self.floor)


def floor_of(target: Array) -> float | None:
    """Zero for a target that is never negative; for one that is always positive, a power of ten well below it."""
    least = target.min()
    if least < 0:
        return None
    return float(10 ** np.floor(np.log10(least) - 1)) if least else 0.0


@dataclass(frozen=True)
class FittedRegressor:
    """One contender, trained on some rows."""

    name: str
    predictor: Predictor
    seconds: float
    validation: float = np.nan  # the RMSE on folds within those rows, by which a contender is chosen
    options: dict[str, Any] = field(default_factory=dict)  # those that tuning chose
    facts: dict[str, Any] = field(default_factory=dict)  # plain values, for the report
    tested: dict[str, float] = field(default_factory=dict)  # its scores, where sites worked them out themselves


@dataclass(frozen=True)
class Refusal:
    """A model that cannot take part."""

    name: str
    reason: str
