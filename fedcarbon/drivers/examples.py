"""The rows that a regression learns from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fedcarbon.state import Array


@dataclass(frozen=True, eq=False)
class Examples:
    """A table's features and target, with each row's site and time where it has them."""

    features: pd.DataFrame  # floats, or categories; NaN where blank. The index has the rows' numbers in their files
    target: Array  # never blank
    target_name: str = "target"
    site: Array | None = None  # each row's, as text
    time: Array | None = None  # each row's, as datetime64
    source: str = ""
    notes: tuple[str, ...] = ()
    site_name: str | None = None
    time_name: str | None = None

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: Array) -> "Examples":
        site, time = (None if column is None else column[rows] for column in (self.site, self.time))
        return replace(self, features=self.features.iloc[rows], target=self.target[rows], site=site, time=time)

    def frames(self) -> list[pd.DataFrame]:
        """All the data as tables, for a fingerprint."""
        return [self.features, pd.DataFrame({"target": self.target, "site": self.site, "time": self.time})]

    @cached_property
    def groups(self) -> Array:
        """A number for each row, which its duplicates share."""
        rows = self.features.set_index(pd.Index(self.target))
        return np.asarray(pd.factorize(pd.util.hash_pandas_object(rows))[0])
