"""What a page can draw. These hold plain data, which `templates/charts.js` turns into figures.

Values are lists, arrays or pandas objects, and NaN leaves a gap. Names and labels are shown as they are written.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

import numpy as np

Values = Collection[Any]


def clock(times: Sequence[str]) -> np.ndarray:
    """ISO times as the clock on the wall showed them."""
    return np.array([time[:19] for time in times], "datetime64[s]")


@dataclass(frozen=True)
class Chart:
    title: str
    _: KW_ONLY
    x_title: str | None = None
    y_title: str | None = None
    caption: str | None = None  # how to read it


@dataclass(frozen=True)
class Line:
    """`x` holds numbers or `datetime64`. `low` and `high` shade a band, and `labels` name the points on hover."""

    name: str
    x: Values
    y: Values
    low: Values | None = None
    high: Values | None = None
    role: Literal["observed", "reference"] | None = None  # black, or grey and dotted; else the next colour
    markers: bool = False
    labels: Values | None = None


@dataclass(frozen=True)
class Lines(Chart):
    lines: Sequence[Line]
    log_x: bool = False
    from_zero: bool = False
    band: str = "80% range"  # what the key calls the shading


@dataclass(frozen=True)
class Bars(Chart):
    """A row for each label, and in it a bar for each series."""

    labels: Values
    series: Mapping[str, Values]
    stacked: bool = False
    sums: str | None = None  # if given, each row's sum is marked under this name


@dataclass(frozen=True)
class Intervals(Chart):
    """A row for each label, with an estimate and its interval."""

    labels: Values
    middle: Values
    low: Values
    high: Values
    key: str | None = field(default=None, kw_only=True)  # what the dots and their lines stand for


@dataclass(frozen=True)
class Points:
    name: str
    x: Values
    y: Values
    labels: Values | None = None


@dataclass(frozen=True)
class Scatter(Chart):
    groups: Sequence[Points]
    diagonal: bool = False  # draws y = x


@dataclass(frozen=True)
class Heatmap(Chart):
    rows: Values
    columns: Values
    cells: Values  # (rows, columns)
    unit: str | None = None
    centre: float | None = None  # blue below it and orange above; without it, shades of blue


@dataclass(frozen=True)
class Waterfall(Chart):
    """The first value is a level and the others are changes. A last bar, named `end`, shows their sum."""

    labels: Values
    values: Values
    end: str
