"""A site's training rows: what is left for the network and the trees once the statistical forecast is made."""

from dataclasses import dataclass

import numpy as np

from fedcarbon.common.seeds import generator
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.job import Task
from fedcarbon.models.hybrid.statistical import LARGEST_INPUT, Statistical
from fedcarbon.state import Array

LEADS_PER_ORIGIN = 4
LONGEST = 12_000  # steps
HOLD_OUT_EVERY = 7  # blocks
BLOCK_YEARS, BLOCK_SEASONS = 0.155, 8  # the shorter of the two


@dataclass(frozen=True)
class ResidualExamples:
    """Each step is an origin, with a few leads drawn for it.

    The inputs are most of a site's memory, and are kept in half precision.
    """

    sequence: Array  # (steps, inputs)
    inputs: Array  # (steps, leads, inputs)
    leads: Array  # (steps, leads)
    targets: Array  # (steps, leads): the scaled error of the statistical forecast, NaN where it is unknown
    held_out: Array  # (steps, leads): rows kept from the network and the trees, to weigh them fairly

    @classmethod
    def of(cls, statistical: Statistical, history: SiteSeries, task: Task) -> "ResidualExamples":
        total = statistical.total
        origins = np.arange(len(total.z))[-LONGEST:]
        odds = np.arange(1, task.horizon + 1) ** -0.8  # the near leads have most to learn
        size = len(origins), min(LEADS_PER_ORIGIN, task.horizon)
        leads = 1 + generator(task.seed, history.name, "leads").choice(task.horizon, size, p=odds / odds.sum())
        forecasts = statistical.forecast(origins, leads)
        misses = (statistical.actual(origins, leads) - forecasts.z) / forecasts.scale
        targets = misses.clip(-LARGEST_INPUT, LARGEST_INPUT)
        targets[~total.observed[origins] | (origins < min(task.frequency.season, len(origins) // 4))] = np.nan
        # Blocks go by the calendar, since neighbouring sites' errors on one day are alike.
        first = round(history.values.index[0].timestamp() / task.frequency.seconds)
        block = max(2, min(round(BLOCK_YEARS * task.frequency.per_year), BLOCK_SEASONS * task.frequency.season))
        held_out = (first + origins[:, None] + leads) // block % HOLD_OUT_EVERY == 0
        # A row that straddles a block's edge shares its days with both sides, so it serves neither.
        straddles = held_out != ((first + origins[:, None] + 1) // block % HOLD_OUT_EVERY == 0)
        targets[straddles & (leads < block)] = np.nan
        sequence = statistical.sequence()[origins].astype(np.float16)
        return cls(
            sequence,
            statistical.inputs(origins, leads, forecasts).astype(np.float16),
            leads.astype(np.int32),
            targets.astype(np.float32),
            held_out,
        )

    @property
    def training(self) -> Array:
        return np.isfinite(self.targets) & ~self.held_out

    @property
    def validation(self) -> Array:
        return np.isfinite(self.targets) & self.held_out
