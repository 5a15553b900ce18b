"""The report of `whatif`, and the words that the terminal shares with it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fedcarbon.answers.events import BASELINE, Event
from fedcarbon.answers.outlook import Outlook
from fedcarbon.answers.whatif_tables import Scenarios
from fedcarbon.report import wording
from fedcarbon.report.answer_sections import forecast_chart
from fedcarbon.report.charts import Lines
from fedcarbon.report.page import render
from fedcarbon.report.wording import Info, amount, percent, signed

MOST_ROWS, MOST_CHARTS, MOST_PRINTED = 1000, 200, 20
POINTS = 40_000  # over all the lines


def write(path: Path, info: Info, found: Scenarios, plans: Mapping[str, Sequence[Event]]) -> dict[str, Any]:
    """Writes the page. Returns for `run.json` what is `said` of each scenario, and the terminal's `summary`."""
    baseline = {one.site: one for one in found[BASELINE].outlooks}
    said = {name: _said(found[name].outlooks, baseline) for name in plans}
    headings, rows = _table(info, found, baseline)
    sites = [site for site in baseline if any(site in found[name].forecasts for name in plans)][:MOST_CHARTS]
    most = min(max(POINTS // (len(sites) * (len(found) + 1)), 30), 500)
    render(
        "whatif.html",
        path,
        **wording.about(info),
        source=info["data"]["source"],
        said=said,
        plans=plans,
        headings=headings,
        rows=rows[:MOST_ROWS],
        sites=[(site, [_chart(info, found, site, most)]) for site in sites],
    )
    lines = [f"{name}: {words}" for name, words in said.items()]
    return {"said": said, "summary": [*lines, {"headings": headings, "rows": rows[:MOST_PRINTED]}]}


def _change(one: Outlook, baseline: Outlook) -> float:
    return (one.total.total - baseline.total.total) / (abs(baseline.total.total) or math.nan)


def _said(outlooks: Sequence[Outlook], baseline: Mapping[str, Outlook]) -> str:
    """A sentence or two on the site that the scenario moves furthest."""
    one = max(outlooks, key=lambda one: abs(np.nan_to_num(_change(one, baseline[one.site]))))
    before = baseline[one.site]
    where = (
        f"Of {len(outlooks):,} sites, {one.site} moves furthest: its" if len(outlooks) > 1 else f"At {one.site}, the"
    )
    words = f"{where} figure for {one.period} would be {amount(one.total.total, one.total.unit)} "
    words += f"in place of {amount(before.total.total)}"
    words += f" ({percent(_change(one, before))})." if before.total.total else "."
    if one.track and before.track:
        chances = (wording.chance(track.chance) for track in (before.track, one.track))
        words += " The chance of meeting its target goes from {} to {}.".format(*chances)
    return words


def _table(info: Info, found: Scenarios, baseline: Mapping[str, Outlook]) -> tuple[list[str], list[list[str]]]:
    by_site = {name: {one.site: one for one in answers.outlooks} for name, answers in found.items()}
    rows = []
    for site, before in baseline.items():
        own = {name: outlooks[site] for name, outlooks in by_site.items() if site in outlooks}
        rows += [
            [
                site,
                name,
                one.period,
                amount(one.total.total),
                "" if one is before else signed(one.total.total - before.total.total),
                "" if one is before else percent(_change(one, before)),
                f"{amount(one.low)} to {amount(one.high)}" if wording.promise(info) else "",
                wording.chance(one.track.chance) if one.track else "",
                one.total.unit or "",
            ]
            for name, one in own.items()
            if len(own) > 1
        ]
    headings = [
        "Site",
        "Scenario",
        "Period",
        "Forecast",
        "Difference",
        "Change",
        wording.band(info),
        "Chance of meeting the target",
        "Unit",
    ]
    used = [at for at in range(len(headings)) if any(row[at] for row in rows)]
    if len({row[2] for row in rows}) == 1:  # one period, which the heading can name
        headings[3] = f"Forecast for {rows[0][2]}"
        used.remove(2)
    return [headings[at] for at in used], [[row[at] for at in used] for row in rows]


def _chart(info: Info, found: Scenarios, site: str, most: int) -> Lines:
    """The baseline with its band, and a line for each scenario."""
    charts = {
        name: forecast_chart(info, answers, site, most) for name, answers in found.items() if site in answers.forecasts
    }
    baseline = charts.pop(BASELINE)
    actual, forecast = baseline.lines[:2]
    others = [replace(chart.lines[1], name=name, low=None, high=None) for name, chart in charts.items()]
    return replace(baseline, title=site, lines=[actual, replace(forecast, name=BASELINE), *others])
