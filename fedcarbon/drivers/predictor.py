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
    encoding: Encoding
    formula: Formula  # in the target's unit; for a site without one of its own
    by_site: dict[str, "Predictor"] = field(default_factory=dict)

    def __call__(self, features: pd.DataFrame, site: Array | None = None) -> Array:
        predicted = self.formula(self.encoding(features))
        for name, own in self.by_site.items():
            if site is not None and len(rows := np.flatnonzero(site == name)):
                predicted[rows] = own(features.iloc[rows])
        return predicted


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
