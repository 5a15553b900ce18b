"""Chronos-2 (Ansari et al., 2025), a pretrained forecaster, used as it comes.

The checkpoint is named by each machine's environment and never by the settings, so a server cannot make a site fetch
or open one of its choosing.
"""

import os
import warnings
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from statistics import NormalDist
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from fedcarbon.common.errors import UserError
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.features.calendar import WEEKDAYS, calendar_features
from fedcarbon.features.signals import carry_forward
from fedcarbon.job import Task
from fedcarbon.models.base import Forecaster, LocalModel, Prediction, unseen
from fedcarbon.state import Array, convert
from fedcarbon.training.devices import device

VARIABLE, CHECKPOINT = "FEDCARBON_CHRONOS", "amazon/chronos-2"
WEIGHTS = 120_000_000
CALIBRATE_EVERY = 32  # of the earlier origins, as each costs a pass through the network
SMALLEST_PART = 0.01  # of the total
_BATCH = 16  # series
_WIDTH = 2 * NormalDist().inv_cdf(0.9) * np.sqrt(np.pi / 2)  # from q10 to q90, in mean absolute errors


@dataclass(frozen=True)
class Chronos(LocalModel):
    context: Annotated[int, Field(ge=16, le=8192)] = 1120  # steps that it reads
    covariates: bool = True  # whether it also reads parts, holidays and covariates, each at the cost of the total
    precision: Literal["float32", "bfloat16"] = "float32"

    def check(self) -> None:
        if not find_spec("chronos"):
            raise UserError("Chronos-2 needs an extra; install fedcarbon with it, as in pip install '.[chronos]'")

    def fit(self, history: SiteSeries, task: Task) -> "ZeroShot":
        size = float(history.values.abs().mean()) or 1.0
        parts = tuple(history.parts.columns[history.parts.abs().mean() > SMALLEST_PART * size])
        return ZeroShot(self, task.horizon, size, parts, history.values.index[-1].timestamp())

    def restore(self, saved: Any) -> Forecaster:
        self.check()
        return convert(ZeroShot, saved)


@dataclass(frozen=True)
class ZeroShot:
    model: Chronos
    horizon: int
    size: float  # of the values, which are divided by it before they lose precision
    parts: tuple[str, ...]
    fitted_to: float  # the time of the history's last step, in seconds

    def predict(self, series: SiteSeries, origins: Array) -> Prediction:
        """Most origins before the history's end get no forecast, and so add nothing to the intervals' calibration."""
        from fedcarbon.training.threads import one_torch_thread

        earlier = int((~unseen(series, origins, self.fitted_to)).sum())
        chosen = np.r_[earlier % CALIBRATE_EVERY : earlier : CALIBRATE_EVERY, earlier : len(origins)]
        pipeline = _pipeline(os.environ.get(VARIABLE, CHECKPOINT), self.model.precision, str(device(WEIGHTS)))
        with one_torch_thread(), warnings.catch_warnings(action="ignore"):
            inputs = self.inputs(series, origins[chosen])
            found, _ = pipeline.predict_quantiles(inputs, self.horizon, [0.1, 0.5, 0.9], batch_size=_BATCH)
        low, middle, high = self.size * np.array([one[0].numpy() for one in found], float).transpose(2, 0, 1)
        point, spread = np.full((len(origins), self.horizon), np.nan), np.zeros((len(origins), self.horizon))
        point[chosen] = middle
        spread[:] = np.abs(high - low)[np.searchsorted(chosen, np.arange(len(origins)))] / _WIDTH
        return Prediction(point, spread)

    def inputs(self, series: SiteSeries, origins: Array) -> list[dict[str, Any]]:
        """Gaps stay as they are, which it was trained on."""
        values = series.values.to_numpy() / self.size
        past, future = self._covariates(series) if self.model.covariates else ({}, {})
        made = []
        for origin in origins:
            seen = slice(max(origin + 1 - self.model.context, 0), origin + 1)
            ahead = slice(origin + 1, origin + 1 + self.horizon)
            # A window that is all gap leaves only the last value that was seen.
            target = values[seen] if np.isfinite(values[seen]).any() else carry_forward(values)[seen]
            made.append(
                {
                    "target": target,
                    "past_covariates": {name: column[seen] for name, column in (past | future).items()},
                    "future_covariates": {name: column[ahead] for name, column in future.items()},
                }
            )
        return made

    def _covariates(self, series: SiteSeries) -> tuple[dict[str, Array], dict[str, Array]]:
        steps = len(series.values) + self.horizon
        past = {f"part {name}": series.part(name) / self.size for name in self.parts}
        past |= {f"past {name}": column.to_numpy() for name, column in series.past.items()}
        future = {
            f"future {name}": carry_forward(np.pad(column, (0, steps), constant_values=np.nan))
            for name, column in series.future.items()
        }
        # The three columns after the weekdays mark holidays; coarser data has no such columns.
        if series.country and (holiday := calendar_features(series, self.horizon, ()).basics[:, WEEKDAYS:][:, :3]).size:
            future["holiday"] = holiday.max(axis=1)
        return past, future


@cache
def _pipeline(checkpoint: str, precision: str, place: str) -> Any:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from chronos import Chronos2Pipeline
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    try:
        return Chronos2Pipeline.from_pretrained(checkpoint, dtype=precision, device_map=place, use_safetensors=True)
    except (OSError, ValueError, AssertionError) as error:
        fix = f"connect to huggingface.co once, or set {VARIABLE} to a folder that holds {CHECKPOINT}"
        raise UserError(f"the checkpoint {checkpoint} could not be loaded; {fix}") from error
