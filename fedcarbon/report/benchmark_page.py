"""The report of a benchmark, and the words that it shares with the terminal."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedcarbon.common.wording import counted, listed
from fedcarbon.report import wording
from fedcarbon.report.charts import Chart, Heatmap, Intervals, Line, Lines, clock
from fedcarbon.report.page import render
from fedcarbon.report.wording import Info, about, figure, joined
from fedcarbon.state import Array, Arrays

POINTS = 500  # in a site's chart
MOST_CHARTS = 40  # of sites, in each case
MOST_ROWS = 1000  # of sites, over all cases
WORST = 25  # per cent above the reference, past which one ruined contender would wash out the rest
_LEVEL = 0.05


@dataclass(frozen=True)
class SiteChart:
    site: str
    times: list[str]
    actual: Array
    forecasts: Arrays  # by contender
    unit: str | None


@dataclass(frozen=True)
class CaseSection:
    name: str
    leaderboard: pd.DataFrame
    by_site: pd.DataFrame
    convergence: Arrays  # by contender
    positions: Mapping[str, float | None]  # each contender's value of the setting that the study varies
    charts: Sequence[SiteChart]


def write(path: Path, info: Info, cases: Sequence[CaseSection]) -> None:
    sections = [_section(case, info) for case in cases]
    boards = {case.name: case.leaderboard.set_index(_labels(case.leaderboard)) for case in cases}
    ratios = 100 * (pd.DataFrame({name: board["ratio"] for name, board in boards.items()}) - 1)
    ratios = ratios.loc[ratios.mean(axis=1).sort_values(kind="stable").index]
    errors = {f"{one['name']} ({one['metric']})": boards[one["name"]][one["metric"].lower()] for one in sections}
    overview = pd.DataFrame(errors, ratios.index).map(shown).reset_index(names="Name")
    title, caption = f"Error against {info['reference']}, by case", f"Shown up to {WORST}% more."
    chart = Heatmap(title, ratios.index, ratios.columns, ratios.clip(upper=WORST), "Change (%)", 0, caption=caption)
    render("benchmark.html", path, **about(info), info=info, sections=sections, overview=overview, chart=chart)


def setup(facts: Info) -> str:
    sites, origins, seeds = (counted(facts[f"{noun}s"], noun) for noun in ("site", "origin", "seed"))
    leads = counted(facts["horizon"], "step")
    return f"{facts['source']}: {sites}, {origins} from {facts['start']}, up to {leads} ahead, {seeds}"


def verdict(board: pd.DataFrame, metric: str, reference: str) -> str:
    return " ".join(_verdict(board, metric, reference))


def table(board: pd.DataFrame, metric: str, reference: str) -> tuple[list[str], list[list[str]]]:
    """The leaderboard's headings and rows as text."""
    columns = {
        metric.upper(): lambda row: shown(row[metric]),
        f"vs {reference}": lambda row: _change(row, "ratio", "p"),
        "Lead 1": lambda row: shown(row[f"{metric}_1"]),
        f"Lead 1 vs {reference}": lambda row: _change(row, "ratio_1", "p_1"),
        "Best set": lambda row: "" if pd.isna(row["p_best_set"]) else "yes" if row["in_best_set"] else "no",
        "Skill": lambda row: shown(row["skill"], ".1%") + _interval(row["skill_low"], row["skill_high"]),
    }
    if ((board.get(f"network_{metric}", board[metric]) - board[metric]).abs() > 1e-9).any():
        columns["Network alone"] = lambda row: shown(row[f"network_{metric}"])
        if "network_ratio" in board:
            columns[f"Network vs {reference}"] = lambda row: _change(row, "network_ratio", "network_p")
    columns["R2 at lead 1"] = lambda row: shown(row["r2_1"])
    return _table(board, columns)


def refusals(board: pd.DataFrame) -> list[str]:
    return [f"{row.name} has no scores: {row.refusal}" for row in board[board["refusal"] != ""].itertuples()]


def shown(value: Any, form: str = ".3f") -> str:
    return "" if pd.isna(value) else format(value, form)


def _details(board: pd.DataFrame, errors: pd.DataFrame, reference: str) -> tuple[list[str], list[list[str]]]:
    """The headings and rows of the second table. `errors` is (sites, contenders); all that tie at a site win it."""
    fair = errors.drop(columns=board["name"][board["leaks"]], errors="ignore").round(3)
    won = fair.eq(fair.min(axis=1), axis=0).sum()
    columns = {
        "Pinball": lambda row: shown(row["pinball"], ".4g"),
        "Coverage": lambda row: shown(row["coverage"], ".0%"),
        "Sites won": lambda row: shown(won.get(row["name"]), ".0f"),
        f"Sites where it beats {reference}": lambda row: "" if row["name"] == reference else shown(row["wins"], ".0f"),
        "Worst site": lambda row: f"{row['worst_site']} {row['worst_error']:.2f}",
        "Rounds": lambda row: shown(row["rounds"], ".0f"),
        "MB": lambda row: "" if pd.isna(row["bytes"]) else f"{row['bytes'] / 1e6:.1f}",
        "Seconds": lambda row: shown(row["seconds"], ".1f"),
    }
    return _table(board, columns)


def _table(board: pd.DataFrame, columns: Mapping[str, Callable[[Any], str]]) -> tuple[list[str], list[list[str]]]:
    rows = _ran(board).assign(label=_labels).to_dict("records")
    return ["Name", *columns], [[row["label"], *(cell(row) for cell in columns.values())] for row in rows]


def _verdict(board: pd.DataFrame, metric: str, reference: str) -> list[str]:
    """A headline, then its grounds. It names a winner only if there is one. A contender that leaks is never ranked."""
    leaking, board = board["name"][board["leaks"]], board[~board["leaks"]]
    best = board.iloc[0]
    lines = _leaders(board, metric)
    if best["ratio"] <= 0.9995:
        lines += [f"The error of {best['name']} is {1 - best['ratio']:.1%} below that of {reference}."]
    for suffix, scope in ("", "Over the whole horizon"), ("_1", "One step ahead"):
        if board[f"p{suffix}"].notna().any():
            ratios = board.set_index("name").query(f"p{suffix} < {_LEVEL}")[f"ratio{suffix}"]
            sides = {"better": ratios.index[ratios < 1], "worse": ratios.index[ratios > 1]}
            found = [f"{joined(names, 20)} did significantly {side}" for side, names in sides.items() if len(names)]
            said = ", and ".join(found) or "no contender did significantly better or worse"
            lines += [f"{scope}, {said} than {reference}."]
    if len(leaking):
        lines += [f"Not ranked, as they see the future, which no real forecast can: {listed(leaking, 20)}."]
    return lines


def _leaders(board: pd.DataFrame, metric: str) -> list[str]:
    """Two sentences on who is best. `board` has the lowest error first."""
    best, error = board.iloc[0], shown(board[metric].iloc[0])
    equal = board["name"][board[metric].map(shown) == error]
    lowest = f"{joined(equal)} {'share' if len(equal) > 1 else 'has'} the lowest {metric.upper()}, {error}"
    if pd.isna(best["p_best_set"]):
        return [f"The test window is too short to name a winner. So far {lowest}.", "That may be no more than chance."]
    tied = board["name"][(board["p_best_set"] >= _LEVEL) | board["name"].isin(equal)]
    if len(tied) == 1:
        return [f"{lowest}.", "Its lead over all the others is more than chance (at 95% confidence)."]
    return [
        f"There is no clear winner: {joined(tied)} are tied.",
        f"{lowest}, but the gaps between them could be chance (at 95% confidence).",
    ]


def _labels(board: pd.DataFrame) -> pd.Series:
    """The contenders' names. One that leaks is marked in front, since a chart cuts a long label short."""
    return board["name"].mask(board["leaks"], "(leaks) " + board["name"])


def _ran(board: pd.DataFrame) -> pd.DataFrame:
    return board[board["refusal"] == ""]


def _change(row: Mapping[Any, Any], ratio: str, p: str) -> str:
    chance = "" if pd.isna(row[p]) else " (p<0.001)" if row[p] < 0.001 else f" (p={row[p]:.3f})"
    return shown(row[ratio] - 1, "+.1%") + chance


def _interval(low: float, high: float) -> str:
    return "" if pd.isna(low) else f" ({100 * low:.1f} to {100 * high:.1f})"


def _section(case: CaseSection, info: Info) -> dict[str, Any]:
    facts, board = info["cases"][case.name], case.leaderboard
    metric, reference, ran = facts["metric"], info["reference"], _ran(board)
    errors = case.by_site.pivot(index="site", columns="name", values=metric)[ran["name"]]
    errors = errors.head(MOST_ROWS // len(info["cases"]))
    return {
        "name": case.name,
        "setup": setup(facts),
        "metric": metric.upper(),
        "verdict": _verdict(board, metric, reference),
        "table": table(board, metric, reference),
        "details": _details(board, case.by_site.pivot(index="site", columns="name", values=metric), reference),
        "leaking": dict.fromkeys(np.flatnonzero(ran["leaks"]), "warning"),
        "refusals": refusals(board),
        "errors": (["Site", *_labels(ran)], [[site, *map(shown, row)] for site, row in errors.iterrows()]),
        "marks": _marks(errors.round(3), reference, ran["leaks"].to_numpy()),
        "published": _published(case, info),
        "charts": [_against(case, metric, info["against"]), _skill(ran), _convergence(case)],
        "sites": [_site(chart) for chart in case.charts[:MOST_CHARTS]],
    }


def _marks(errors: pd.DataFrame, reference: str, leaks: Array) -> dict[tuple[int, int], str]:
    fair = np.where(leaks, np.inf, errors)
    marks = np.strings.add(
        np.where(fair < errors[[reference]].to_numpy(), "good ", np.where(leaks, "warning", "")),
        np.where(fair == fair.min(axis=1, keepdims=True), "best", ""),
    )
    return {(row, at + 1): str(mark) for (row, at), mark in np.ndenumerate(marks) if mark}


def _published(case: CaseSection, info: Info) -> tuple[list[str], list[list[str]], list[list[str]]] | None:
    """Headings, a row for each site, and the foot: the drawn contenders at lead 1, beside a paper's figures."""
    pairs = [(name, key) for chart in case.charts[:1] for name in chart.forecasts for key in info["published"]]
    if not pairs:
        return None
    scores = case.by_site.set_index(["name", "site"])
    found = pd.DataFrame({(name, key): scores.loc[name, f"{key}_1"] for name, key in pairs})
    theirs = [info["published"][key] for _, key in pairs]
    foot = [
        ["Mean", *map(figure, found.mean(skipna=False))],
        ["Published mean", *(str(mean) for _, mean, _ in theirs)],
        ["Published range", *(f"{least} to {most}" for least, _, most in theirs)],
    ]
    rows = [[str(site), *map(figure, row)] for site, row in found.iterrows()]
    return ["Site", *(f"{name} {key.upper()}" for name, key in pairs)], rows, foot


def _skill(board: pd.DataFrame) -> Chart:
    skill = (100 * board[column] for column in ("skill", "skill_low", "skill_high"))
    return Intervals(
        "Skill against repeating the last value",
        _labels(board),
        *skill,
        x_title="Error saved (%)",
        key="Skill and its 95% interval",
    )


def _convergence(case: CaseSection) -> Chart | None:
    lines = [Line(name, range(1, len(losses) + 1), losses) for name, losses in case.convergence.items()]
    return Lines("Training loss by round", lines, x_title="Round", y_title="Loss at the sites") if lines else None


def _against(case: CaseSection, metric: str, setting: str | None) -> Chart | None:
    """A chart of the error against a numeric `setting`. Contenders that train without it are level lines."""
    board = _ran(case.leaderboard).set_index("name")
    errors = board[metric]
    varied = pd.Series(case.positions, dtype=float).reindex(errors.index).dropna().sort_values()
    if varied.empty:
        return None
    lines = [Line(f"By {setting}", varied, errors[varied.index], markers=True, labels=varied.index)]
    levels = errors[board["rounds"] > 0].drop(varied.index, errors="ignore")
    lines += [Line(str(name), varied.iloc[[0, -1]], [error] * 2) for name, error in levels.items()]
    return Lines(f"Error against {setting}", lines, bool(varied.min() > 0), x_title=setting, y_title=metric.upper())


def _site(chart: SiteChart) -> Chart:
    every = slice(None, None, math.ceil(len(chart.times) / POINTS))
    times = clock(chart.times[every])
    forecasts = [Line(name, times, values[every]) for name, values in chart.forecasts.items()]
    actual = Line("Actual", times, chart.actual[every], role="observed")
    return Lines(f"{chart.site}: one step ahead", [actual, *forecasts], y_title=wording.axis(chart.unit))
