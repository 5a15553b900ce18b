"""The backtest's scores as a stage. Only unit-free ones travel: errors in a site's unit would give its values away."""

from collections.abc import Iterable, Mapping

import numpy as np

from fedcarbon.aggregation.schema import LARGEST, ArraySpec, Schema
from fedcarbon.aggregation.stage import Stage
from fedcarbon.state import Array

UNIT_FREE = ("r2", "mape", "mase", "coverage", "skill", "naive_mape", "naive_mase")
SCORES = (*UNIT_FREE, *(f"{name}_1" for name in UNIT_FREE))  # over all leads, then at lead 1


def score_stage(sites: Mapping[str, Iterable[str]]) -> Stage:
    """The stage that gathers each site's scores. `sites` has the names of each participant's sites."""
    arrays = {site: ArraySpec((2, len(SCORES)), sender=sender) for sender, names in sites.items() for site in names}
    return Stage("scores", Schema(arrays), any_sites=False)


def encode(scores: Mapping[str, float]) -> Array:
    """(2, scores): the values, and whether each is defined, since only finite numbers may be sent."""
    values = np.array([scores[name] for name in SCORES])
    return np.stack([np.nan_to_num(values).clip(-LARGEST, LARGEST), ~np.isnan(values)])


def decode(array: Array) -> dict[str, float]:
    """The scores by name, with NaN for those that are undefined."""
    return dict(zip(SCORES, np.where(array[1] > 0, array[0], np.nan).tolist(), strict=True))
