"""The stages in which sites report a loss without training: for validation, and for a strategy that asks."""

from dataclasses import dataclass

import numpy as np

from fedcarbon.aggregation.reducers import Gather, Result, Sum, Sums
from fedcarbon.aggregation.schema import ArraySpec, Schema
from fedcarbon.aggregation.stage import Stage
from fedcarbon.state import Arrays

BEST_ROUND = "best round"  # beside the weights in the result of the rounds, if the server chose one
LARGEST_LOSS = 1e6  # which also stands for a loss that is not a number
_TOTAL, ROWS = "total loss", "rows"
_SCHEMA = Schema(dict.fromkeys((_TOTAL, ROWS), ArraySpec((), low=0, required=True)))


def encode(loss: float, rows: int) -> Arrays:
    """What a site sends for its mean `loss` on so many `rows`."""
    return {_TOTAL: np.array(rows * np.fmin(loss, LARGEST_LOSS)), ROWS: np.array(rows)}


def _means(sent: dict[str, Arrays]) -> dict[str, float]:
    return {site: float(arrays[_TOTAL] / arrays[ROWS]) for site, arrays in sent.items() if arrays[ROWS] > 0}


@dataclass(frozen=True)
class _MeanLoss(Sum):
    """The mean over all the sites' rows."""

    def finalize(self, partial: Sums) -> Result:
        rows = partial.arrays.get(ROWS, 0)
        return Result({ROWS: np.array(rows)}, loss=float(partial.arrays[_TOTAL] / rows)) if rows > 0 else Result()


class _TrimmedLoss(Gather):
    """The mean over the middle half of the sites, so that a few that lie cannot choose the round."""

    def finalize(self, partial: dict[str, Arrays]) -> Result:
        losses = sorted(_means(partial).values())
        cut = (len(losses) + 1) // 4
        rows = {ROWS: np.array(sum(float(arrays[ROWS]) for arrays in partial.values()))}
        return Result(rows, loss=float(np.mean(losses[cut : len(losses) - cut]))) if losses else Result()


class _EachLoss(Gather):
    def finalize(self, partial: dict[str, Arrays]) -> Result:
        return Result({site: np.array(loss) for site, loss in _means(partial).items()})


# Rounds can be compared only on the same sites, so none is left out of these.
VALIDATION = Stage("validation", _SCHEMA, _MeanLoss(), any_sites=False)
ROBUST_VALIDATION = Stage(VALIDATION.name, _SCHEMA, _TrimmedLoss(), any_sites=False)
LOSSES = Stage("losses", _SCHEMA, _EachLoss(), any_sites=False)  # its result has each site's loss under its name
