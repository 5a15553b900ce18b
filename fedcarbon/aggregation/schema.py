"""What a site may send in a stage, and the check of its arrays against that."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from fedcarbon.state import Array, Arrays

LARGEST = 1e100  # far above any real statistic, and far below what could add up to infinity
WRONG_SHAPE = "sent arrays of the wrong shape, which were refused"
NOT_FINITE = "sent values that are not finite numbers, which were refused; a lower learning rate may help"
OUT_OF_BOUNDS = "sent values outside their bounds, which were refused"


@dataclass(frozen=True)
class ArraySpec:
    """The shape and bounds of one array.

    Attributes:
        shape: The length of each axis. Where a length, or the whole shape, is `None`, the shape that most sites send
            is the right one.
        low, high: Bounds on the values, which may be arrays that broadcast to the shape.
        whole: Whether the values must be whole numbers.
        required: Whether every site must send it.
        sender: The one participant that may send it. Such an array is gathered as it is, and no sum can hide it.
    """

    shape: tuple[int | None, ...] | None = None
    low: float | Array = -LARGEST
    high: float | Array = LARGEST
    whole: bool = False
    required: bool = False
    sender: str | None = None

    def fits(self, shape: tuple[int, ...]) -> bool:
        """Whether an array may have this shape."""
        if self.shape is None:
            return True
        return len(shape) == len(self.shape) and all(own in (None, n) for own, n in zip(self.shape, shape, strict=True))

    def holds(self, array: Array) -> bool:
        """Whether the values are within the bounds."""
        inside = (array >= np.float64(self.low)).all() and (array <= np.float64(self.high)).all()
        return bool(inside and (not self.whole or (array == np.rint(array)).all()))


@dataclass(frozen=True)
class Schema:
    """The arrays that a site may send. By default there are none.

    Attributes:
        arrays: By name.
        others: For arrays whose names come from the data, such as one for each holiday calendar.
    """

    arrays: Mapping[str, ArraySpec] = field(default_factory=dict)
    others: ArraySpec | None = None

    def summable(self, arrays: Arrays) -> Arrays:
        """The arrays without those that are gathered from one site."""
        return {key: array for key, array in arrays.items() if key not in self.arrays or not self.arrays[key].sender}

    def without_bounds(self) -> "Schema":
        """The same shapes, for values that the server cannot see."""
        arrays = {
            key: ArraySpec(one.shape, required=one.required) for key, one in self.arrays.items() if not one.sender
        }
        return Schema(arrays, self.others and ArraySpec(self.others.shape))

    def faults(self, sent: Mapping[str, Arrays], usual: dict[str, tuple[int, ...]] | None = None) -> dict[str, str]:
        """Checks each site's arrays. Returns what is wrong, for the sites whose arrays must be refused.

        Args:
            usual: The shapes that earlier sites have settled, by name. Those that these sites settle are added.
        """
        votes = Counter((key, array.shape) for arrays in sent.values() for key, array in arrays.items())
        usual = {} if usual is None else usual
        for (key, shape), _ in votes.most_common():
            spec = self.arrays.get(key, self.others)
            if spec and spec.fits(shape):
                usual.setdefault(key, shape)
        required = {key for key, spec in self.arrays.items() if spec.required}
        found = {site: self._fault(site, arrays, usual, required) for site, arrays in sent.items()}
        return {site: fault for site, fault in found.items() if fault}

    def _fault(self, site: str, arrays: Arrays, shapes: Mapping[str, tuple[int, ...]], required: set[str]) -> str:
        if not required <= arrays.keys():
            return WRONG_SHAPE
        for key, array in arrays.items():
            spec = self.arrays.get(key, self.others)
            if not spec or spec.sender not in (None, site) or array.shape != shapes.get(key):
                return WRONG_SHAPE
            if array.dtype.kind not in "fiu" or not np.isfinite(array).all():
                return NOT_FINITE
            if not spec.holds(array):
                return OUT_OF_BOUNDS
        return ""


ANY_ARRAYS = Schema(others=ArraySpec())
