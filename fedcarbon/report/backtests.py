"""What a run's page keeps of each site's backtest, and the charts that modellers read it by."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fedcarbon.answers.timeline import Timeline
from fedcarbon.answers.yardstick import guesses
from fedcarbon.evaluation.forecasts import ForecastResult
from fedcarbon.evaluation.metrics import measure
from fedcarbon.report import wording
from fedcarbon.report.charts import Chart, Heatmap, Line, Lines, clock
from fedcarbon.report.wording import Info
from fedcarbon.state import Array, Arrays

MOST_ROWS = 30  # in a chart


@dataclass(frozen=True)
class Tested:
    """A site's backtest in brief. Errors are in the run's metric.

    Attributes:
        errors: By lead, like `inside`, the share of actual values in the band.
        guessed: By the name of a plain guess, its errors by lead.
        counts: By lead, the actual values that the errors are means over.
        below: By quantile, the share of actual values under it.
        gain: The share of its error that the other sites took away.
    """

    errors: Array
    inside: Array
    guessed: Arrays
    counts: Array
    below: Array
    gain: float
    chart: Chart


def tested(info: Info, result: ForecastResult, timeline: Timeline | None, quantity: str | None, most: int) -> Tested:
    """Sums up a backtest. Its chart has the latest `most` origins."""
    metric, reach = wording.metric(info), wording.reach(info)
    by_lead, actual, band = measure(result, by_lead=True), result.actual, result.band
    below = (actual < band.quantiles).sum(axis=(1, 2)) / (np.isfinite(actual).sum() or np.nan)
    # Copies, since a view would keep the whole backtest alive.
    seen, point, low, high = np.array([line[-most:, 0] for line in (actual, band.point, *band.quantiles[[0, -1]])])
    times = clock([result.times[at + 1] for at in result.origins[-most:]])
    lines = [Line("Actual", times, seen, role="observed"), Line("Forecast", times, point, low, high)]
    title = f"{result.site}: the test, one {wording.step(info)} ahead"
    chart = Lines(title, lines, band=wording.band(info), y_title=wording.axis(result.unit, quantity))
    guessed = {name: errors[:reach] for name, errors in _guessed(result, timeline, metric).items()} if timeline else {}
    errors, inside, counts = (by_lead[key][:reach] for key in (metric, "coverage", "n"))
    return Tested(errors, inside, guessed, counts, below, result.insights.get("sharing_gain", math.nan), chart)


def yardstick(info: Info, sites: Mapping[str, Tested]) -> dict[str, Any]:
    """For `run.json`: the plain guess with the least mean error, that error, and each site's own best guess."""
    errors = pd.DataFrame(
        {site: {name: _overall(one, own) for name, own in one.guessed.items()} for site, one in sites.items()}
    ).dropna(axis=1, how="all")
    if errors.empty:
        return {}
    means = errors.mean(axis=1)
    best = {site: {"guess": own.idxmin(), "error": own.min()} for site, own in errors.items()}
    return {"guess": means.idxmin(), "error": means.min(), "metric": wording.metric(info), "sites": best}


def error_charts(info: Info, sites: Mapping[str, Tested]) -> list[Chart]:
    """The error by lead, beside the best plain guess's, and by site."""
    unit, leads, ahead = wording.unit(info), range(1, wording.reach(info) + 1), _ahead(info)
    errors = pd.DataFrame([one.errors for one in sites.values()], list(sites), leads)
    lines = [Line("Model", leads, errors.mean())]
    if guess := info["yardstick"].get("guess"):
        guessed = _mean(one.guessed[guess] for one in sites.values() if one.guessed)
        lines.append(Line(guess.capitalize(), leads, guessed, role="reference"))
    worst = errors.loc[errors.mean(axis=1).nlargest(MOST_ROWS).index].iloc[:, :: math.ceil(len(leads) / 100)]
    caption = f"The {MOST_ROWS} sites with the largest errors." if len(sites) > MOST_ROWS else None
    return [
        Lines("Error by lead, as a mean over sites", lines, from_zero=True, x_title=ahead, y_title=unit),
        Heatmap("Error by site and lead", worst.index, worst.columns, worst, unit, x_title=ahead, caption=caption),
    ]


def calibration_charts(info: Info, sites: Mapping[str, Tested]) -> list[Chart]:
    """How often the bands and the quantiles held, beside what they promise."""
    if not wording.promise(info):
        return []
    leads, levels = range(1, wording.reach(info) + 1), 100 * np.array(info["quantiles"])
    inside = [
        Line("In the test", leads, 100 * _mean(one.inside for one in sites.values())),
        Line("Promised", leads, [100 * wording.promise(info)] * len(leads), role="reference"),
    ]
    below = [
        Line("In the test", levels, 100 * _mean(one.below for one in sites.values()), markers=True),
        Line("Promised", [0, 100], [0, 100], role="reference"),
    ]
    return [
        Lines("Actual values inside the band", inside, from_zero=True, x_title=_ahead(info), y_title="Share (%)"),
        Lines("Actual values below each quantile", below, x_title="Quantile (%)", y_title="Share (%)"),
    ]


def _guessed(result: ForecastResult, timeline: Timeline, metric: str) -> Arrays:
    """Each plain guess's error by lead, on the very forecasts that the model is scored on."""
    start = timeline.series.values.index.get_loc(pd.Timestamp(result.times[0]))
    # The test's own values, so that a gap there is not filled from what came after it.
    values = np.r_[timeline.history[:start], result.observed]
    actual = result.actual
    scale = np.abs(actual) / 100 if metric == "mape" else np.full(actual.shape, result.seasonal_step)
    found = guesses(timeline.series, values, start + result.origins, actual.shape[1])
    return {name: _mean(np.abs(actual - guess) / np.where(scale > 0, scale, np.nan)) for name, guess in found.items()}


def _overall(site: Tested, by_lead: Array) -> float:
    return float(np.nansum(by_lead * site.counts) / site.counts.sum()) if np.isfinite(by_lead).any() else math.nan


def _ahead(info: Info) -> str:
    return f"{wording.step(info).capitalize()}s ahead"


def _mean(rows: Iterable[Array] | Array) -> Array:
    """The mean of each column, over the rows that have a value there."""
    return pd.DataFrame(rows if isinstance(rows, np.ndarray) else list(rows)).mean().to_numpy()
