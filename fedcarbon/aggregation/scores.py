"""The backtest's scores as a stage: each site's own, or under privacy only their mean over the sites.

Only unit-free scores travel, since errors in a site's unit would give its values away.
"""

from collections.abc import Iterable, Mapping

import numpy as np

from fedcarbon.aggregation.schema import LARGEST, ArraySpec, Schema
from fedcarbon.aggregation.stage import Stage
from fedcarbon.state import Array, Arrays

UNIT_FREE = ("r2", "mape", "mase", "coverage", "skill", "naive_mape", "naive_mase")
SCORES = (*UNIT_FREE, *(f"{name}_1" for name in UNIT_FREE))  # over all leads, then at lead 1
FARTHEST = 1e9  # from zero, for a score in a mean. The R2 of a series that hardly moves can be anything.
MEAN_SCORES = Stage("scores", Schema({f"mean {name}": ArraySpec((2,)) for name in SCORES}), any_sites=False)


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


def addends(scores: Mapping[str, float]) -> Arrays:
    """A site's arrays for `MEAN_SCORES`: each score that it has, beside a one that counts the site."""
    defined = [name for name in SCORES if name in scores and not np.isnan(scores[name])]
    return {f"mean {name}": np.array([np.clip(scores[name], -FARTHEST, FARTHEST), 1.0]) for name in defined}


def means(sums: Mapping[str, Array]) -> dict[str, float]:
    """Each score's mean, from the result of `MEAN_SCORES`: NaN where there is none, and empty if all are missing."""
    found = {key.removeprefix("mean "): float(total / count) for key, (total, count) in sums.items() if count > 0}
    return dict.fromkeys(SCORES, np.nan) | found if found else {}
