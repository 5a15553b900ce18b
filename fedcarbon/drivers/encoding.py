"""From a table's columns to a matrix of floats, by what the training rows alone say."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from fedcarbon.state import Array

MOST_LEVELS = 256  # of one column
MOST_RELATED, ROWS = 200, 5000  # numbers that fill in for one another, and rows from which that is learnt
REACH = 10  # times the training range
FEWEST_ROWS = 3  # that must have a label, for a model that is to be shared to name it
COMMON_LEVELS = 64  # kept of a column with more than that; the rest are coded like a level never seen


@dataclass(frozen=True)
class Number:
    """A column of numbers, encoded as (value - centre) / scale."""

    name: str
    centre: float
    scale: float
    flagged: bool = False  # whether a further column says where it is blank
    low: float | None = None  # the range of the training rows, rounded outwards so as to be no row's value
    high: float | None = None

    @property
    def bounds(self) -> tuple[float, float]:
        """The bounds to which a value is clipped, so that one wild cell cannot make a wild prediction."""
        if self.low is None or self.high is None:
            return -np.inf, np.inf
        return self.low - REACH * (self.high - self.low), self.high + REACH * (self.high - self.low)


@dataclass(frozen=True)
class Label:
    """A column of labels, encoded as a column of 0 and 1 for each level."""

    name: str
    levels: tuple[str, ...]


@dataclass(frozen=True)
class Encoding:
    """Turns features into a matrix: the numbers, then the flags of their blanks, then the labels' levels."""

    numbers: tuple[Number, ...] = field(default_factory=tuple)
    labels: tuple[Label, ...] = field(default_factory=tuple)
    precision: Array | None = None  # of the standardised numbers; without it, a blank is taken as the centre
    raw: bool = False  # whether the matrix is of the numbers alone, in their own units

    @classmethod
    def of(cls, features: pd.DataFrame, fewest_rows: int = 1) -> "Encoding":
        """The encoding that suits these training rows. A label in under `fewest_rows` of them counts as unknown."""
        numbers, labels = [], []
        for name, cells in features.items():
            if cells.dtype.kind != "f":
                counts = cells.dropna().astype("str").value_counts()
                labels.append(Label(str(name), tuple(one for one in levels_of(counts) if counts[one] >= fewest_rows)))
            elif cells.count():
                seen = cells.dropna().to_numpy()
                low, high = _rounded_outwards(float(seen.min()), float(seen.max()))
                scale = float(seen.std()) if low < high else 1.0
                numbers.append(Number(str(name), float(seen.mean()), scale, len(seen) < len(cells), low, high))
            else:
                numbers.append(Number(str(name), 0.0, 1.0))
        encoding = cls(tuple(numbers), tuple(labels))
        return replace(encoding, precision=_precision(encoding._standard(features[:: 1 + len(features) // ROWS])))

    @classmethod
    def unscaled(cls, features: pd.DataFrame) -> "Encoding":
        """An encoding that gives only the number columns, in their own units."""
        return replace(cls.of(features.select_dtypes(float)), raw=True)

    @property
    def features(self) -> list[Number | Label]:
        """The table's columns that are encoded."""
        return [*self.numbers, *self.labels]

    @property
    def columns(self) -> list[tuple[str, str]]:
        """For each column of the matrix, the feature that it comes from and a name of its own."""
        return [
            *((number.name, number.name) for number in self.numbers),
            *((number.name, f"{number.name} is blank") for number in self.numbers if number.flagged),
            *((label.name, f"{label.name} = {level}") for label in self.labels for level in label.levels),
        ]

    def __call__(self, features: pd.DataFrame) -> Array:
        """The matrix (rows, columns) for these features."""
        standard = self._standard(features)
        blank = np.isnan(standard)
        whole = _completed(standard, self.precision)
        if self.raw:
            values = features[[number.name for number in self.numbers]].to_numpy(float)
            return np.where(blank, whole * [n.scale for n in self.numbers] + [n.centre for n in self.numbers], values)
        blocks = [whole, blank[:, [number.flagged for number in self.numbers]]]
        for label in self.labels:
            codes = pd.Index(label.levels, dtype="str").get_indexer(features[label.name].astype("str"))
            blocks.append(codes[:, None] == np.arange(len(label.levels)))
        return np.hstack(blocks, dtype=float)

    def _standard(self, features: pd.DataFrame) -> Array:
        values = features[[number.name for number in self.numbers]].to_numpy(float)
        if not self.raw:
            values = values.clip(*np.reshape([number.bounds for number in self.numbers], (-1, 2)).T)
        return (values - [number.centre for number in self.numbers]) / [number.scale for number in self.numbers]


def _rounded_outwards(low: float, high: float) -> tuple[float, float]:
    """Widens a range to multiples of a power of ten that is 1% to 10% of it. An end above zero stays above it."""
    if low == high:
        return low, high
    step = 10 ** np.floor(np.log10(high - low) - 1)
    least = 10 ** np.floor(np.log10(low)) if low > 0 else -np.inf
    return float(f"{max(np.floor(low / step) * step, least):.15g}"), float(f"{np.ceil(high / step) * step:.15g}")


def _precision(standard: Array) -> Array | None:
    precision = None
    for _ in range(passes(standard.shape[1], bool(np.isnan(standard).any()))):
        whole = _completed(standard, precision)
        precision = precision_of(whole.T @ whole, len(whole))
    return precision


def passes(width: int, blanks: bool) -> int:
    """How often the precision matrix is estimated. Filling the blanks improves it, which fills them better."""
    return (3 if blanks else 1) if 1 < width <= MOST_RELATED else 0


def precision_of(products: Array, rows: int) -> Array:
    """The inverse of the shrunk covariance, from the `products` X'X (numbers, numbers) of so many `rows`."""
    return np.linalg.inv(products / rows + (0.001 + 0.1 * len(products) / rows) * np.eye(len(products)))


def _completed(standard: Array, precision: Array | None) -> Array:
    """Each blank as its mean given the rest of its row, were the numbers jointly normal: -P_bb^-1 P_bo x_o."""
    blank, whole = np.isnan(standard), np.nan_to_num(standard)
    counts = blank.sum(axis=1)
    if precision is None:
        return whole
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        for rows in np.array_split(alike, 1 + len(alike) * count**2 // 2**22):
            at = np.nonzero(blank[rows])[1].reshape(len(rows), count)
            pulls = np.take_along_axis(whole[rows] @ precision, at, axis=1)
            systems = precision[at[:, :, None], at[:, None, :]]
            whole[rows[:, None], at] = -np.linalg.solve(systems, pulls[..., None])[..., 0]
    return whole


def levels_of(counts: pd.Series) -> tuple[str, ...]:
    """The labels that get a column, from the number of rows that have each: all, or of very many the commonest."""
    counts = counts.sort_index()
    if len(counts) > MOST_LEVELS or (len(counts) > COMMON_LEVELS and counts.median() == 1):
        counts = counts[counts > 1].nlargest(COMMON_LEVELS)
    return tuple(sorted(counts.index))
