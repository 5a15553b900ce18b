"""The report of a run, an update or a forecast."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedcarbon.datasets.series import SiteSeries
from fedcarbon.evaluation.forecasts import ForecastResult
from fedcarbon.evaluation.metrics import measure
from fedcarbon.evaluation.tables import forecast_tables
from fedcarbon.report import answer, wording
from fedcarbon.report.charts import Bars, Chart, Heatmap, Intervals, Line, Lines, clock
from fedcarbon.report.heading import YEAR_EARLIER, Heading, heading, narrowing
from fedcarbon.report.page import render
from fedcarbon.report.wording import Info
from fedcarbon.state import Array

# These keep the page small, whatever the number of sites.
POINTS = 30_000  # over all the sites' charts
MOST_SITES = 1000  # in a table, or with charts of their own
MOST_ROWS = 30  # in a chart
MOST_TOTALS = 1000
EVEN = 1.2  # the largest share of attention over the smallest
CORRECTIONS = {"pooled": "Pooled regression", "network": "Network", "trees": "Shared trees", "own_trees": "Own trees"}


@dataclass(frozen=True)
class Tested:
    """The little that the page keeps of a site's backtest."""

    errors: Array  # by lead, like the next two
    naive: Array
    inside: Array
    below: Array  # by quantile: the share of actual values under it
    narrowing: float
    gain: float | None  # from sharing
    chart: Chart


def write(
    path: Path,
    info: Info,
    backtests: Iterable[ForecastResult],
    forecasts: Sequence[ForecastResult],
    series: Iterable[SiteSeries],
) -> dict[str, Any]:
    """Returns what the page adds to `run.json`. Backtests are read once, one at a time."""
    most = int(np.clip(POINTS // max(len(forecasts), 1), POINTS // MOST_SITES, 500))
    ahead = {one.site: one for one in sorted(forecasts, key=lambda one: -np.abs(one.band.point).mean())}
    metric = wording.metric(info)
    tested = {one.site: _tested(one, metric, wording.reach(info), most) for one in backtests}
    test = answer.trust(info)
    narrowed = {site: one.narrowing for site, one in tested.items()} or test.get("narrowing", {})
    found = {one.name: heading(ahead[one.name], one, narrowed.get(one.name, 1)) for one in series if one.name in ahead}
    headings = [one for site in ahead if (one := found.get(site))]
    sites = [
        (site, [site in ahead and _forecast(ahead[site], found.get(site), most), site in tested and tested[site].chart])
        for site in islice({**ahead, **tested}, MOST_SITES)
    ]
    totals = (row for one in ahead.values() if one.totals for row in forecast_tables(one)["totals"].to_pylist())
    lines = answer.direction(info, headings)
    gains = {site: one.gain for site, one in tested.items() if one.gain is not None and math.isfinite(one.gain)}
    insights = pd.DataFrame([info["insights"][site] for site in ahead], list(ahead))
    context: dict[str, Any] = {
        "most": MOST_SITES,
        "setup": wording.setup(info),
        "step": wording.step(info),
        "direction": lines,
        "narrowed": bool(narrowed),
        "certainty": answer.certainty(info),
        "federation": answer.federation(info, gains),
        "levels": _levels(headings[:MOST_SITES]),
        "changes": _changes(answer.alike(headings)),
        "sites": sites,
        "totals": pd.DataFrame(islice(totals, MOST_TOTALS)).dropna(axis=1, how="all"),
        "scores": info["summary"] and wording.scores(info),
        "errors": _errors(info, tested) if tested else [],
        "calibration": _calibration(info, tested) if tested else [],
        "learning": [_gains(gains), _convergence(info), _reliance(insights), _attention(info, insights)],
    }
    render("run.html", path, **wording.about(info), info=info, **context)
    return {"answer": lines, "sharing_gain": gains, "test": test | {"narrowing": narrowed}}


def _tested(result: ForecastResult, metric: str, reach: int, most: int) -> Tested:
    by_lead, actual, band = measure(result, by_lead=True), result.actual, result.band
    below = (actual < band.quantiles).sum(axis=(1, 2)) / (np.isfinite(actual).sum() or np.nan)
    # Copies, since a view would keep the whole backtest alive.
    seen, point, low, high = np.array([line[-most:, 0] for line in (actual, band.point, *band.quantiles[[0, -1]])])
    times = clock([result.times[at + 1] for at in result.origins[-most:]])
    lines = [Line("Actual", times, seen, role="observed"), Line("Forecast", times, point, low, high)]
    chart = Lines(f"{result.site}: the test, one step ahead", lines, y_title=result.unit)
    errors, naive, inside = (by_lead[key][:reach] for key in (metric, f"naive_{metric}", "coverage"))
    return Tested(errors, naive, inside, below, narrowing(result), result.insights.get("sharing_gain"), chart)


def _forecast(result: ForecastResult, compared: Heading | None, most: int) -> Chart:
    now, band = result.origins[0] + 1, result.band
    horizon = band.point.shape[1]
    past = slice(max(now - min(most, max(3 * horizon, 30)), 0), now)
    leads = slice(None, None, math.ceil(horizon / most))
    times = clock(result.times[now:][leads])
    lines = [
        Line("Actual", clock(result.times[past]), result.observed[past], role="observed"),
        Line("Forecast", times, band.point[0, leads], band.quantiles[0, 0, leads], band.quantiles[-1, 0, leads]),
    ]
    if compared and compared.basis == YEAR_EARLIER:
        earlier = compared.past[leads]
        lines.append(Line("A year earlier", times[: len(earlier)], earlier, role="reference"))
    return Lines(f"{result.site}: forecast", lines, y_title=result.unit)


def _levels(headings: Sequence[Heading]) -> pd.DataFrame:
    """Periods have columns only where they differ, and units where there are any."""
    rows = [
        (one.site, one.period, one.basis, *map(wording.percent, one.changes), one.level, one.earlier, one.unit)
        for one in headings
    ]
    columns = ["Site", "Period", "Against", "Change", "Likely from", "Likely to", "Forecast", "Earlier", "Unit"]
    table = pd.DataFrame(rows, columns=columns).dropna(axis=1, how="all")
    uniform = headings and len(answer.alike(headings)) == len(headings)
    return table.drop(columns=["Period", "Against"]) if uniform else table


def _changes(headings: Sequence[Heading]) -> Chart | None:
    shown = sorted([one for one in headings if one.earlier][:MOST_ROWS], key=lambda one: -one.changes[0])
    if len(shown) < 2:
        return None
    title = f"Forecast for {shown[0].period}, against {shown[0].basis.removeprefix('in ')}"
    changes = 100 * np.array([one.changes for one in shown]).T
    caption = f"The {MOST_ROWS} largest sites." if len(shown) == MOST_ROWS < len(headings) else None
    return Intervals(title, [one.site for one in shown], *changes, x_title="Change (%)", caption=caption)


def _errors(info: Info, tested: dict[str, Tested]) -> list[Chart]:
    unit, leads = wording.unit(info), range(1, wording.reach(info) + 1)
    errors = pd.DataFrame([one.errors for one in tested.values()], list(tested), leads)
    naive = Line("Repeating the last value", leads, _mean(one.naive for one in tested.values()), role="reference")
    lines = [Line("Model", leads, errors.mean()), naive]
    worst = errors.loc[errors.mean(axis=1).nlargest(MOST_ROWS).index].iloc[:, :: math.ceil(len(leads) / 100)]
    caption = f"The {MOST_ROWS} sites with the largest errors." if len(tested) > MOST_ROWS else None
    ahead = _ahead(info)
    return [
        Lines("Error by lead, as a mean over sites", lines, from_zero=True, x_title=ahead, y_title=unit),
        Heatmap("Error by site and lead", worst.index, worst.columns, worst, unit, x_title=ahead, caption=caption),
    ]


def _calibration(info: Info, tested: dict[str, Tested]) -> list[Chart]:
    if not (promise := 100 * wording.promise(info)):
        return []
    leads, levels = range(1, wording.reach(info) + 1), 100 * np.array(info["quantiles"])
    inside = [
        Line("In the test", leads, 100 * _mean(one.inside for one in tested.values())),
        Line("Promised", leads, [promise] * len(leads), role="reference"),
    ]
    below = [
        Line("In the test", levels, 100 * _mean(one.below for one in tested.values()), markers=True),
        Line("Promised", [0, 100], [0, 100], role="reference"),
    ]
    return [
        Lines("Actual values inside the band", inside, from_zero=True, x_title=_ahead(info), y_title="Share (%)"),
        Lines("Actual values below each quantile", below, x_title="Quantile (%)", y_title="Share (%)"),
    ]


def _gains(gains: dict[str, float]) -> Chart | None:
    ranked, half = sorted(gains, key=gains.__getitem__, reverse=True), MOST_ROWS // 2
    caption = "The share of the error of a site's regressions that pooling saved in the test."
    if len(ranked) > MOST_ROWS:
        ranked, caption = ranked[:half] + ranked[-half:], f"{caption} These are the {half} sites at each end."
    saved = {"Error saved (%)": [100 * gains[site] for site in ranked]}
    return Bars("What sharing bought", ranked, saved, x_title="Error saved (%)", caption=caption) if gains else None


def _convergence(info: Info) -> Chart | None:
    lines, done = [], 0
    for phase, losses in info["losses"].items():
        lines.append(Line(f"{phase.capitalize()} fit", range(done + 1, done + len(losses) + 1), losses))
        done += len(losses)
    caption = "The network's loss on its training data. The final fit trains on through the test window."
    return Lines("Convergence", lines, x_title="Round", y_title="Loss", caption=caption) if done else None


def _reliance(insights: pd.DataFrame) -> Chart | None:
    weights = insights.filter(list(CORRECTIONS)).rename(columns=CORRECTIONS).head(MOST_ROWS)
    caption = (
        "First, the share of a site's regression that follows all sites together. Then the weight that it gives "
        "to each correction, judged on data held out from it."
    )
    caption += f" These are the {MOST_ROWS} largest sites." if len(insights) > MOST_ROWS else ""
    title = "What each site leans on"
    return None if weights.empty else Heatmap(title, weights.index, weights.columns, weights, caption=caption)


def _attention(info: Info, insights: pd.DataFrame) -> Chart | None:
    if (shares := 100 * insights.filter(like="attention_")).empty:
        return None
    ages, step = [int(name.removeprefix("attention_")) for name in shares.columns], wording.step(info)
    caption = f"The share of its attention that each earlier {step} gets, and the range over the sites."
    if shares.max().max() < EVEN * shares.min().min():
        caption += " Here it is nearly even: on average no part of the recent past is favoured."
    lines = [Line("Mean", ages, shares.mean(), shares.min(), shares.max())]
    title, back = "What the network attends to", f"{step.capitalize()}s back"
    return Lines(title, lines, from_zero=True, x_title=back, y_title="Share (%)", caption=caption)


def _ahead(info: Info) -> str:
    return f"{wording.step(info).capitalize()}s ahead"


def _mean(rows: Iterable[Array]) -> Array:
    """Over the sites that have a value."""
    return pd.DataFrame(list(rows)).mean().to_numpy()
