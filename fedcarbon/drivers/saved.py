"""The model that `regress` saves, and its predictions for new rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from fedcarbon import state
from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import counted, listed
from fedcarbon.drivers.columns import respelt
from fedcarbon.drivers.encoding import Encoding, Number
from fedcarbon.drivers.intervals import LEVELS, ErrorSize
from fedcarbon.drivers.predictor import Predictor
from fedcarbon.state import Array

FILE = Path("model") / "regressor.safetensors"


@dataclass(frozen=True)
class SavedModel:
    """A trained model with all that `predict` needs."""

    name: str
    target: str
    predictor: Predictor
    errors: tuple[float, float]  # the quantiles at `LEVELS` of actual - predicted on test rows, in `error_size`s
    site: str | None = None  # the column, where sites have models of their own
    unused: tuple[str, ...] = ()  # features that the selector dropped, which new rows need not have
    empty: tuple[str | int | float, ...] = ()  # as `data.empty` was
    extrapolates: bool = False  # whether it follows a trend beyond the training range
    error_size: ErrorSize | None = None  # 1 for every row, in a model of format 1

    @classmethod
    def load(cls, folder: Path) -> "SavedModel":
        """The model in a folder that `regress` wrote."""
        if not (folder / FILE).is_file():
            raise UserError(f"run={folder} holds no saved regressor; give the folder that `regress` wrote")
        return state.load(folder / FILE, cls)

    def save(self, folder: Path) -> None:
        """Writes the model into the folder of a regression."""
        state.save(folder / FILE, self)

    @property
    def encodings(self) -> list[Encoding]:
        """The general encoding, and that of each site with a model of its own."""
        return [one.encoding for one in (self.predictor, *self.predictor.by_site.values())]

    @property
    def labels(self) -> dict[str, set[str]]:
        """The levels of each column of labels."""
        levels: dict[str, set[str]] = {}
        for label in (label for encoding in self.encodings for label in encoding.labels):
            levels.setdefault(label.name, set()).update(label.levels)
        return levels

    @property
    def features(self) -> list[str]:
        """The columns that new rows must have."""
        names = [column.name for one in self.encodings for column in one.features]
        return [name for name in dict.fromkeys(names) if name not in self.unused]

    def predict(self, features: pd.DataFrame, site: Array | None, notes: list[str]) -> pd.DataFrame:
        """`predicted` with its interval. What the training rows cannot vouch for is added to `notes`."""
        features = features.reindex(columns=[*self.features, *self.unused])
        for name, levels in self.labels.items():
            features[name] = respelt(features[name], levels)
        if site is not None:
            site = respelt(pd.Series(site), self.predictor.by_site).to_numpy(object)
        empty = features.isna().all(axis=1)
        faults = {"Nothing is predicted, as every feature is blank,": empty}
        faults |= {fault: rows & ~empty for fault, rows in self._doubts(features, site)}
        for fault, rows in faults.items():
            if rows.any():
                notes.append(f"{fault} in {counted(int(rows.sum()), 'row')}: row {listed(features.index[rows], 3)}")
        if self.predictor.encoding.numbers and not (self._ranged or self.unused or self.extrapolates):
            notes.append(f"{self.name} cannot be trusted beyond the sites' values, whose range they did not share")
        try:
            predicted = np.where(empty, np.nan, self.predictor(features, site))
        except UserError as error:  # a model in logs met a value that has none
            rows = features.index[(self.outside(features) & features.select_dtypes(float).le(0)).any(axis=1)]
            raise UserError(f"row {listed(rows)}: {error}") if len(rows) else error from None
        size = self.error_size(predicted, features) if self.error_size else 1.0
        bounds = {
            f"q{level * 100:.0f}": self.predictor.bounded(predicted + size * error)
            for level, error in zip(LEVELS, self.errors, strict=True)
        }
        return pd.DataFrame({"predicted": predicted, **bounds}, index=features.index)

    def outside(self, features: pd.DataFrame) -> pd.DataFrame:
        """Whether each number is beyond the training rows'. A model from sites' sums knows no ranges."""
        return pd.DataFrame(
            {one.name: (features[one.name] < one.low) | (features[one.name] > one.high) for one in self._ranged}
        )

    @property
    def _ranged(self) -> list[Number]:
        return [one for one in self.predictor.encoding.numbers if one.low is not None and one.name not in self.unused]

    def _doubts(self, features: pd.DataFrame, site: Array | None) -> Iterator[tuple[str, pd.Series]]:
        labels, outside = self.labels, self.outside(features)
        for one in self._ranged:
            yield f"{one.name!r} is outside the training range of {one.low:g} to {one.high:g}", outside[one.name]
        for name, cells in features[self.features].items():
            if name in labels:
                yield f"{name!r} has a label that is new or rare", cells.notna() & ~cells.isin(labels[str(name)])
            yield f"{name!r} is blank{', and was estimated,' if name not in labels else ''}", cells.isna()
        if site is not None:
            new = ~pd.Series(site, features.index).isin(self.predictor.by_site)
            yield f"{self.site!r} is blank or has no model of its own, so the general one is used,", new
