"""RReliefF (Robnik-Sikonja and Kononenko, 2003), which sees columns that matter only together.

Over pairs of a row and one of its nearest neighbours, with differences d scaled from 0 to 1:

    W = sum(d_target d_column) / sum(d_target) - sum((1 - d_target) d_column) / sum(1 - d_target)
"""

from dataclasses import dataclass

import numpy as np
from pydantic import PositiveInt
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import minmax_scale

from fedcarbon.drivers.selection.base import Rows
from fedcarbon.drivers.selection.curve import Ranking
from fedcarbon.drivers.selection.rankings import Sample
from fedcarbon.state import Array


@dataclass(frozen=True)
class Relief(Ranking):
    """Ranks columns by RReliefF: how much they differ between neighbouring rows whose targets differ."""

    neighbours: PositiveInt = 10  # which weigh the same
    sample: Sample = 2000  # rows

    def scores(self, rows: Rows) -> Array:
        rows = rows.sample(self.sample)
        # Copies of a row would be its nearest neighbours, and say nothing.
        table = minmax_scale(np.unique(np.column_stack([rows.x, rows.y]), axis=0))
        x, y = table[:, :-1], table[:, -1]
        if len(y) < 2:
            return np.zeros(x.shape[1])
        finder = NearestNeighbors(n_neighbors=min(self.neighbours, len(y) - 1), metric="manhattan").fit(x)
        near = finder.kneighbors(return_distance=False).T
        apart = np.abs(y[near] - y)
        gaps = (np.abs(x[nth] - x) for nth in near)
        unlike, alike = np.sum([np.stack([far, 1 - far]) @ gap for far, gap in zip(apart, gaps, strict=True)], axis=0)
        return unlike / (apart.sum() or 1) - alike / ((1 - apart).sum() or 1)
