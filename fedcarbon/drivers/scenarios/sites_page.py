"""Several sites' projections in words and charts. They are never added up, as one may lie inside another."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from fedcarbon.drivers.scenarios import backtest, page
from fedcarbon.drivers.scenarios.outlook import Projection
from fedcarbon.report.charts import Bars, Chart
from fedcarbon.report.wording import number, share

Outlooks = Mapping[str, Projection]  # by site
MOST_BARS = MOST_PRINTED = 20  # sites


def summary(outlooks: Outlooks) -> list[Any]:
    """The terminal's lines and table."""
    largest = _largest_first(outlooks)
    return [*_answer(outlooks), _table(dict(list(largest.items())[:MOST_PRINTED])), _record(outlooks)]


def context(outlooks: Outlooks, source: str) -> dict[str, Any]:
    """What `scenario_sites.html` shows."""
    outlooks = _largest_first(outlooks)
    first = next(iter(outlooks.values()))
    changes = 100 * _changes(outlooks).head(MOST_BARS)
    title = f"Change by {first.until}" + (f" at the {MOST_BARS} largest sites" if len(outlooks) > MOST_BARS else "")
    return {
        "first": first,
        "source": source,
        "answer": _answer(outlooks),
        "record": _record(outlooks),
        "ends": _table(outlooks),
        "changes": Bars(title, changes.index, dict(changes.items()), x_title="Change on the last known year (%)"),
        "sites": [(site, [_chart(site, outlook)]) for site, outlook in outlooks.items()],
        "rules": page.rules_table(first),
    }


def _latest(outlook: Projection) -> float:
    return float(outlook.history.total[outlook.history.base])


def _largest_first(outlooks: Outlooks) -> dict[str, Projection]:
    return dict(sorted(outlooks.items(), key=lambda pair: -abs(_latest(pair[1]))))


def _changes(outlooks: Outlooks) -> pd.DataFrame:
    """(sites, scenarios): the change from the last known year to the target year, as a share."""
    ends = pd.DataFrame({site: page.end_totals(one)["value"] for site, one in outlooks.items()})
    latest = pd.Series({site: _latest(one) for site, one in outlooks.items()})
    return ((ends - latest) / latest.abs().where(latest != 0)).T


def _answer(outlooks: Outlooks) -> list[str]:
    first = next(iter(outlooks.values()))
    return [
        f"Under \u201c{name}\u201d, {first.history.total.name} in {first.until} is lower than in its last known year "
        f"at {share((changes < 0).sum(), len(changes))} sites. The median change is {changes.median():+.1%}."
        for name, changes in _changes(outlooks).items()
    ]


def _table(outlooks: Outlooks) -> dict[str, list[Any]]:
    rows = [
        [site, scenario, f"{number(_latest(outlook))} ({outlook.history.base})", end, change, likely]
        for site, outlook in outlooks.items()
        for scenario, end, change, likely, *_ in page.ends_table(outlook)["rows"]
    ]
    until = str(next(iter(outlooks.values())).until)
    return {"headings": ["Site", "Scenario", "Last known", until, "Change", "80% range"], "rows": rows}


def _record(outlooks: Outlooks) -> str:
    checks = [one.backtest.query("drivers == 'trend'") for one in outlooks.values() if not one.backtest.empty]
    if not checks:
        return f"{page.PROMISE} That could not be checked on earlier years with this model."
    held = backtest.scores(pd.concat(checks))["coverage"]
    return f"{page.PROMISE} From earlier years, with the drivers on their trends, they held {held:.0%} of outcomes."


def _chart(site: str, outlook: Projection) -> Chart:
    past = outlook.history.total.loc[outlook.history.learned.index[0] :]
    return replace(page.fan(past, outlook.paths.xs(past.name, level="series")), title=f"{site}: {past.name}")
