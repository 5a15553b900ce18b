"""The tables and charts that back up a run's opening words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fedcarbon.answers.collection import Answers
from fedcarbon.answers.outlook import Outlook
from fedcarbon.answers.periods import spelled
from fedcarbon.answers.why import TREND
from fedcarbon.evaluation.periods import steps_in_a_year
from fedcarbon.report import opening, wording
from fedcarbon.report.charts import Bars, Chart, Intervals, Line, Lines, clock
from fedcarbon.report.wording import Info, amount, capital, percent, signed

MOST_ROWS = 1000  # in a table
MOST_BARS = 30
MOST_SHARES = 8  # sectors or causes with a column of their own


@dataclass(frozen=True)
class Split:
    """The change on last year, split one way. `table` has a row for each site, in percent of the earlier total."""

    name: str
    table: pd.DataFrame
    chart: Chart


def levels(info: Info, outlooks: Sequence[Outlook]) -> pd.DataFrame:
    """A table of each site's leading total. A column that would be empty, or repeat the headline, is left out."""
    rows = []
    for one in outlooks[:MOST_ROWS]:
        row: dict[str, Any] = {"Site": one.site, "Period": one.period, "Against": one.against}
        row |= {"Forecast": amount(one.total.total), "Change": percent(one.changes[0])}
        if one.track:
            row |= {"Target": amount(one.track.target), "Chance of meeting it": wording.chance(one.track.chance)}
            row |= {f"Needed each {wording.step(info)}": amount(one.track.needed_rate)}
            row |= {f"Forecast each {wording.step(info)}": amount(one.track.forecast_rate)}
        if wording.promise(info):
            row[wording.band(info)] = f"{amount(one.low)} to {amount(one.high)}"
        row |= {"Earlier": amount(one.earlier), "Observed so far": amount(one.total.observed or None)}
        rows.append(row | {"Unit": one.total.unit})
    table = pd.DataFrame(rows, columns=list(max(rows, key=len, default=()))).fillna("")
    if rows and len(opening.alike(outlooks)) == len(outlooks):
        table = table.drop(columns=["Period", "Against"]).rename(columns={"Earlier": capital(str(outlooks[0].against))})
    return table.loc[:, (table != "").any()]


def change_chart(info: Info, outlooks: Sequence[Outlook]) -> Chart | None:
    """The largest sites' changes, with their ranges."""
    group = [one for one in opening.alike(outlooks) if one.earlier]
    shown = sorted(group[:MOST_BARS], key=lambda one: -one.changes[0])
    if len(shown) < 2:
        return None
    middle, low, high = 100 * np.array([one.changes for one in shown]).T
    return Intervals(
        f"{shown[0].period}, against {shown[0].against}",
        [one.site for one in shown],
        middle,
        low,
        high,
        key=f"Forecast and its {wording.band(info)}" if wording.promise(info) else "Forecast",
        x_title="Change (%)",
        caption=f"The {MOST_BARS} largest sites." if len(group) > MOST_BARS else None,
    )


def totals(info: Info, answers: Answers) -> pd.DataFrame:
    """A table of every period's total, for the sites that have more than the one that `levels` shows."""
    results = [answers.forecasts[one.site] for one in answers.outlooks]
    rows = [
        (
            result.site,
            spelled(total.period),
            amount(total.total),
            f"{amount(total.quantile(result.levels[0]))} to {amount(total.quantile(result.levels[-1]))}",
            percent(math.nan if total.change is None else total.change),
            total.unit or "",
        )
        for result in results
        for total in result.totals
        if len(result.totals) > 1
    ]
    columns = ["Site", "Period", "Forecast", wording.band(info), "Change on the period before", "Unit"]
    table = pd.DataFrame(rows[:MOST_ROWS], columns=columns)
    return table.loc[:, (table != "").any()]


def moves(changes: pd.DataFrame | None) -> pd.DataFrame:
    """`changes.csv` as the page shows it."""
    rows = [
        (row.site, spelled(row.period), amount(row.before), *map(signed, row[3:6]), amount(row.after), row.unit)
        for row in (() if changes is None else changes.head(MOST_ROWS).itertuples(index=False))
    ]
    columns = ["Site", "Period", "Before", "Revisions", "New actuals", "Outlook", "After", "Unit"]
    return pd.DataFrame(rows, columns=columns).dropna(axis=1, how="all")


def revisions(revised: pd.DataFrame | None) -> pd.DataFrame:
    """`revisions.csv` as the page shows it, the weightiest first."""
    largest = () if revised is None else revised.sort_values("weight", ascending=False).head(MOST_ROWS).itertuples()
    rows = [
        (row.site, row.part, f"{row.first:%Y-%m-%d}", f"{row.last:%Y-%m-%d}", row.steps, percent(row.change))
        for row in largest
    ]
    table = pd.DataFrame(rows, columns=["Site", "Sector", "First", "Last", "Values revised", "Revised by"])
    return table.dropna(axis=1, how="all")


def splits(outlooks: Sequence[Outlook]) -> list[Split]:
    """The change on last year by sector and by cause. A split with only one share is left out."""
    group = [one for one in opening.alike(outlooks)[:MOST_ROWS] if one.reasons and one.reasons.earlier]
    bases = {one.site: one.reasons for one in group if one.reasons}
    if not group:
        return []
    against = bases[group[0].site].against
    group = [one for one in group if bases[one.site].against == against]
    found = []
    for name, effects in (
        ("sector", {one.site: one.parts for one in group}),
        ("cause", {one.site: one.causes for one in group}),
    ):
        changes = {
            site: {key: 100 * effect / abs(bases[site].earlier) for key, effect in own.items()}
            for site, own in effects.items()
            if own
        }
        shares = _fewest(pd.DataFrame(list(changes.values()), list(changes)).fillna(0))
        if shares.shape[1] > 1:
            title = f"Change on {against}, by {name}"
            table = shares.copy()
            table.insert(0, "Whole change", shares.sum(axis=1), allow_duplicates=True)
            table = table.map(lambda value: percent(value / 100)).reset_index(names="Site", allow_duplicates=True)
            found.append(Split(name, table, _bars(title, shares)))
    return found


def forecast_chart(info: Info, answers: Answers, site: str, most: int) -> Lines:
    """A site's latest values, its forecast, and the same steps a year earlier, in `most` points or so each."""
    result = answers.forecasts[site]
    now, horizon = result.origins[0] + 1, result.band.point.shape[1]
    past = slice(max(now - min(most, max(3 * horizon, 30)), 0), now)
    leads = np.arange(0, horizon, math.ceil(horizon / most))
    times = clock(result.times[now:])[leads]
    shown = 1.0 if result.closed is None else np.where(result.closed[now:][leads], np.nan, 1)
    point, low, high = (shown * line[0, leads] for line in (result.band.point, *result.band.quantiles[[0, -1]]))
    lines = [
        Line("Actual", clock(result.times[past]), result.observed[past], role="observed"),
        Line("Forecast", times, point, *((low, high) if wording.promise(info) else (None, None))),
    ]
    timeline = answers.timelines.get(site)
    if timeline and 1 < steps_in_a_year(timeline.series) <= len(timeline.history):
        last_year = timeline.history[-steps_in_a_year(timeline.series) :]
        within = leads < len(last_year)
        lines.append(Line("A year earlier", times[within], last_year[leads[within]], role="reference"))
    return Lines(
        f"{site}: forecast", lines, band=wording.band(info), y_title=wording.axis(result.unit, answers.quantity)
    )


def _fewest(shares: pd.DataFrame) -> pd.DataFrame:
    """Drops the columns that are zero throughout, and merges the smallest if over `MOST_SHARES` are left."""
    shares = shares.loc[:, shares.any()]
    shares = shares[sorted(shares, key=lambda name: name == TREND)]
    if shares.shape[1] <= MOST_SHARES:
        return shares
    kept = shares.columns.isin(shares.abs().sum().nlargest(MOST_SHARES - 1).index)
    return shares.loc[:, kept].assign(**{f"{(~kept).sum()} others": shares.loc[:, ~kept].sum(axis=1)})


def _bars(title: str, shares: pd.DataFrame) -> Chart:
    axis = "Share of the change (% of the earlier figure)"
    if len(shares) == 1:
        return Bars(f"{shares.index[0]}: {title}", shares.columns, {"Share (%)": shares.iloc[0]}, x_title=axis)
    shown = shares.head(MOST_BARS)
    caption = f"The {MOST_BARS} largest sites." if len(shares) > MOST_BARS else None
    return Bars(title, shown.index, dict(shown.items()), True, "Whole change", x_title=axis, caption=caption)
