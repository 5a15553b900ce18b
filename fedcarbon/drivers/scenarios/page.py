"""An outlook in words and charts, for the report and the terminal."""

import math
from typing import Any

import pandas as pd

from fedcarbon.common.wording import counted
from fedcarbon.drivers.scenarios import backtest
from fedcarbon.drivers.scenarios.outlook import Projection
from fedcarbon.report.charts import Bars, Line, Lines
from fedcarbon.report.wording import number, percent

PROMISE = "Each range should hold the outcome four times in five, if its scenario comes true."
_MOVE = 10  # the move of a driver that the words quote, in percent


def summary(outlook: Projection) -> list[Any]:
    """The terminal's lines and table."""
    return [_answer(outlook), ends_table(outlook), _record(outlook), _lever(outlook), *outlook.warnings]


def context(outlook: Projection) -> dict[str, Any]:
    """What `scenario.html` shows."""
    history, paths = outlook.history, outlook.paths
    observed, drivers = (table.loc[history.learned.index[0] :] for table in (history.emissions, history.drivers))
    last = paths.xs(outlook.until, level="year").apply(_ranged, axis=1).unstack("scenario")
    return {
        "outlook": outlook,
        "answer": _answer(outlook),
        "record": _record(outlook),
        "lever": _lever(outlook),
        "ends": ends_table(outlook),
        "rules": rules_table(outlook),
        "by_sector": last.loc[[*history.sectors], [*outlook.plans]].reset_index(names="Sector", allow_duplicates=True),
        "emissions": [fan(observed[name], paths.xs(name, level="series")) for name in observed],
        "drivers": [fan(past, outlook.drivers.xs(name, level="driver")) for name, past in drivers.items()],
        "sensitivity": _sensitivity(outlook),
        "checks": [_check(observed.iloc[:, 0], *group) for group in outlook.backtest.groupby("drivers", sort=False)],
    }


def rules_table(outlook: Projection) -> pd.DataFrame:
    """Each driver's rule in words, with a column for each scenario."""
    return pd.DataFrame(outlook.plans).map(str).reset_index(names="Driver", allow_duplicates=True)


def end_totals(outlook: Projection) -> pd.DataFrame:
    """The total and its ranges in the target year, by scenario."""
    return outlook.paths.xs((outlook.history.total.name, outlook.until), level=("series", "year"))


def _answer(outlook: Projection) -> str:
    history, ends = outlook.history, end_totals(outlook)["value"].sort_values(kind="stable")
    now = history.total[history.base]

    def told(at: int) -> str:
        change = f" ({_change(ends.iloc[at], now)})" if now else ""
        return f"{number(ends.iloc[at])}{change} under \u201c{ends.index[at]}\u201d"

    likely = _range(end_totals(outlook).iloc[0], "q10", "q90")
    reach = f"{told(0)}, with a likely range of {likely}" if len(ends) == 1 else f"between {told(0)} and {told(-1)}"
    return f"From {number(now)} in {history.base}, {history.total.name} is projected for {outlook.until} at {reach}."


def ends_table(outlook: Projection) -> dict[str, list[Any]]:
    """The headings, and a row for each scenario, of where the total ends."""
    history = outlook.history
    sums = outlook.paths["value"].xs(history.total.name, level="series").groupby("scenario").sum()
    rows = [
        [
            name,
            number(row["value"]),
            _change(row["value"], history.total[history.base]),
            _range(row, "q10", "q90"),
            _range(row, "model_q10", "model_q90"),
            number(sums[name]),
        ]
        for name, row in end_totals(outlook).iterrows()
    ]
    headings = ["Scenario", str(outlook.until), f"Against {history.base}", "80% range", "With exact drivers"]
    return {"headings": [*headings, f"Sum, {history.base + 1} to {outlook.until}"], "rows": rows}


def _record(outlook: Projection) -> str:
    if outlook.backtest.empty:
        return f"{PROMISE} That could not be checked on earlier years of this series with this model."
    trend, actual = (_held(rows) for _, rows in outlook.backtest.groupby("drivers", sort=False))
    return (
        f"{PROMISE} Projected from earlier years of this series, the ranges held {trend} with the drivers on their "
        f"trends, and {actual} with the true drivers."
    )


def _held(checks: pd.DataFrame) -> str:
    scores = backtest.scores(checks)
    miss = f" (mean miss {scores['mape']:.1f}%)" if math.isfinite(scores["mape"]) else ""
    return f"{scores['coverage'] * len(checks):.0f} of {counted(len(checks), 'outcome')}{miss}"


def _lever(outlook: Projection) -> str:
    changes = outlook.sensitivity.query(f"abs(move_percent) == {_MOVE}").dropna()
    if changes.empty or not changes["change_percent"].any():
        return f"No driver is seen to change the total when it moves by {_MOVE}%."
    driver = changes.at[changes["change_percent"].abs().idxmax(), "driver"]
    row = changes[changes["driver"] == driver].iloc[-1]
    words = (
        f"{driver} matters most: {_MOVE}% {'more' if row['move_percent'] > 0 else 'less'} of it in {outlook.until} "
        f"goes with {abs(row['change_percent']):.1f}% {'more' if row['change_percent'] > 0 else 'less'} "
        f"{outlook.history.total.name}."
    )
    if abs(row["change_percent"]) < 2 * row["doubt_percent"]:
        words += " But the data are too few, or the drivers too alike, to be sure even of that direction."
    return words


def _change(value: float, reference: float) -> str:
    return percent((value - reference) / abs(reference)) if reference else ""


def _range(row: pd.Series, low: str, high: str) -> str:
    return f"{number(row[low])} to {number(row[high])}"


def _ranged(row: pd.Series) -> str:
    return f"{number(row['value'])} ({_range(row, 'q10', 'q90')})"


def _line(name: str, rows: pd.DataFrame, past: pd.Series) -> Line:
    """A projection by year, joined to the observation before it."""
    joint = past.loc[: rows.index[0] - 1].dropna().tail(1)
    value, low, high = (pd.concat([joint, rows[column]]) for column in ("value", "q10", "q90"))
    return Line(name, value.index, value, low, high)


def _observed(past: pd.Series) -> Line:
    return Line("Observed", past.index, past, role="observed")


def fan(past: pd.Series, ahead: pd.DataFrame) -> Lines:
    """A chart of what was observed, and of each scenario's path from there."""
    lines = (_line(str(name), rows.droplevel(0), past) for name, rows in ahead.groupby("scenario", sort=False))
    return Lines(str(past.name), [_observed(past), *lines], y_title=str(past.name))


def _check(past: pd.Series, drivers: Any, rows: pd.DataFrame) -> Lines:
    lines = (_line(f"From {origin}", own.set_index("year"), past) for origin, own in rows.groupby("origin"))
    titles = {"trend": "With the drivers on their trends", "actual": "With the drivers as they turned out"}
    return Lines(titles[drivers], [_observed(past), *lines], y_title=str(past.name))


def _sensitivity(outlook: Projection) -> list[Bars | Lines]:
    table = outlook.sensitivity.pivot(index="driver", columns="move_percent", values="change_percent")
    table = table.loc[table[[-_MOVE, _MOVE]].abs().max(axis=1).sort_values(ascending=False, kind="stable").index]
    axis = f"Change in {outlook.history.total.name} (%)"
    bars = {f"{_MOVE}% less": table[-_MOVE], f"{_MOVE}% more": table[_MOVE]}
    lines = [Line(str(name), row.index, row, markers=True) for name, row in table.iterrows()]
    return [
        Bars(f"Moving one driver by {_MOVE}%", table.index, bars, x_title=axis),
        Lines("Larger moves", lines, x_title="Change in the driver (%)", y_title=axis),
    ]
