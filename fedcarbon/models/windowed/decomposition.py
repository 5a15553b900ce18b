"""Splitting a stretch of a series into components, which add up to it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.fft import dct, idct

from fedcarbon.common.seeds import generator
from fedcarbon.state import Array

Method = Literal["vmd", "eemd"]
BANDWIDTH_PENALTY, ITERATIONS = 2000.0, 60
TRIALS, NOISE = 10, 0.2  # of the ensemble; the noise is a share of the stretch's standard deviation
_ROWS = 128  # at a time, which stay in the processor's cache


@dataclass(frozen=True)
class Decomposition:
    method: Method
    count: int
    seed: int

    def __call__(self, stretches: Array) -> Array:
        """(rows, steps) to (rows, count, steps). No row affects another. The last component is the remainder."""
        split, _ = _METHODS[self.method]
        chunks = (stretches[start : start + _ROWS] for start in range(0, len(stretches), _ROWS))
        modes = np.concatenate([split(chunk, self.count - 1, self.seed) for chunk in chunks])
        return np.concatenate([modes, (stretches - modes.sum(axis=1))[:, None]], axis=1)

    @property
    def slowest(self) -> int:
        """The component that holds the level."""
        return _METHODS[self.method][1]


def vmd(stretches: Array, count: int, iterations: int = ITERATIONS) -> Array:
    """Variational mode decomposition (Dragomiretskiy and Zosso, 2014), with slack for noise: (rows, count, steps).

    u_k = (f - sum of the other u) / (1 + penalty (w - w_k)^2),    w_k = the centre of u_k's power

    The paper mirrors the ends before its Fourier transform. That is the cosine transform, which keeps all of it real.
    """
    left = dct(stretches)
    frequencies = np.arange(left.shape[1]) / (2 * left.shape[1])
    modes = np.zeros((count, *left.shape))
    centres = np.repeat(np.arange(count) / (2 * count), len(left)).reshape(count, -1, 1)
    for _ in range(iterations):
        for mode, centre in zip(modes, centres, strict=True):
            left += mode
            np.divide(left, 1 + BANDWIDTH_PENALTY * (frequencies - centre) ** 2, out=mode)
            left -= mode
            power = mode**2
            centre[:, 0] = power @ frequencies / (power.sum(axis=1) + 1e-300)
    return idct(modes).swapaxes(0, 1)


def eemd(stretch: Array, count: int, seed: int) -> Array:
    """Ensemble empirical mode decomposition (Wu and Huang, 2009): (count, steps), zero where it finds fewer."""
    from PyEMD import EEMD

    modes = np.zeros((count, len(stretch)))
    if extent := np.ptp(stretch):
        ensemble = EEMD(TRIALS, NOISE * stretch.std() / extent, parallel=False, separate_trends=True)
        ensemble.noise_seed(int(generator(seed, "eemd").integers(2**31)))
        ensemble.eemd(stretch, max_imf=count)
        # The library's mean is over the trials that have a mode, which overstates the slow ones. Its last is the trend.
        for mode, trials in zip(modes, [*ensemble.all_imfs.values()][:-1], strict=False):
            mode[:] = trials.sum(axis=0) / TRIALS
    return modes


_METHODS: dict[str, tuple[Callable[[Array, int, int], Array], int]] = {
    "vmd": (lambda stretches, count, _: vmd(stretches, count), 0),
    "eemd": (lambda stretches, count, seed: np.array([eemd(stretch, count, seed) for stretch in stretches]), -1),
}
