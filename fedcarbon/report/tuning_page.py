"""The page of `tune`, and the words that the terminal shares with it."""

import shlex
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from fedcarbon.common.wording import counted
from fedcarbon.report import page
from fedcarbon.report.charts import Bars, Chart, Intervals, Line, Lines, Points, Scatter
from fedcarbon.report.wording import Info, about, number
from fedcarbon.storage.paths import is_full_path, last_name

MOST_BARS, MOST_ROWS = 30, 1000
SLIGHT = 0.01  # of the error


def write(path: Path, info: Info, trials: pd.DataFrame, ranges: Collection[str]) -> None:
    """Writes the page from `run.json` and `trials.csv`. `ranges` names the settings that were searched as ranges."""
    metric, title = info["metric"], _metric(info)
    scored = trials.dropna(subset=metric)
    lines = [Line("Best so far", scored.trial, scored[metric].cummin(), markers=True)]
    default = info["defaults"]["loss"]
    if default is not None:
        lines.append(Line("Defaults", scored.trial, [default] * len(scored), role="reference"))
    ranked = trials.sort_values(metric, kind="stable").head(MOST_ROWS)
    page.render(
        "tuning.html",
        path,
        **about(info),
        info=info,
        setup=setup(info),
        command=_without_folders(info["run"]),
        verdict=verdict(info),
        choice=choice(info),
        search=[Lines("The search", lines, x_title="Trial", y_title=title), _by_site(info)],
        effects=[_effect(scored, name, metric, title, name in ranges) for name in info["space"]],
        trials=ranked[["trial", metric, *info["space"], "failure", "notes"]].rename(columns={metric: title}),
    )


def setup(info: Info) -> str:
    start, stop = info["window"]["start"], info["window"]["stop"]
    search = f"{counted(info['trials'], 'trial')} by {info['tuner']['name']}"
    return f"{info['data']['source']}: {info['model']}, {info['mode']}; {search}, scored from {start} until {stop}"


def choice(info: Info) -> tuple[list[str], list[list[str]]]:
    """The headings and rows of the table that sets the best settings beside the defaults."""
    both = info["defaults"], info["best"]
    rows = [[name, tried, *(_shown(one["values"].get(name)) for one in both)] for name, tried in info["space"].items()]
    rows.append([_metric(info), "", *(number(one["loss"]) or "failed" for one in both)])
    return ["Setting", "Tried", "Default", "Best"], rows


def verdict(info: Info) -> str:
    defaults, best = info["defaults"], info["best"]
    if not info["best_trial"]:
        return "No trial beat the defaults in the validation window, so keep them."
    if defaults["loss"] is None:
        return f"The defaults failed, and trial {info['best_trial']} is the best of those that ran."
    gain = 1 - best["loss"] / defaults["loss"]
    better = sum(error < defaults["sites"][site] for site, error in best["sites"].items())
    where = f", and help at {better} of {len(best['sites'])} sites" if len(best["sites"]) > 1 else ""
    doubt = " So small a gain may well be chance." if gain < SLIGHT else ""
    return f"The best settings take {gain:.1%} off the validation error{where}.{doubt}"


def _without_folders(command: str) -> str:
    """The command with each full path cut to its last name, since the page may be forwarded."""
    words = []
    for word in shlex.split(command):
        key, equals, value = word.partition("=")
        path = value.strip("'\"")
        words.append(key + equals + (value.replace(path, last_name(path)) if is_full_path(path) else value))
    return shlex.join(words)


def _shown(value: object) -> str:
    return "auto" if value is None else str(value)


def _metric(info: Info) -> str:
    name, _, lead = info["metric"].partition("_")
    return name.upper() + (" (%)" if name == "mape" else "") + (" at lead 1" if lead else "")


def _by_site(info: Info) -> Chart | None:
    if not info["best_trial"] or info["defaults"]["loss"] is None:
        return None
    before, after = (pd.Series(info[name]["sites"], dtype=float) for name in ("defaults", "best"))
    saved = (100 * (1 - after / before.where(before > 0))).dropna()
    shown = saved[saved.abs().nlargest(MOST_BARS).index].sort_values(ascending=False, kind="stable")
    title = "By site" if len(saved) <= MOST_BARS else f"The {MOST_BARS} sites that changed most"
    return Bars(title, shown.index, {"Error saved (%)": shown}, x_title="Error saved (%)")


def _effect(scored: pd.DataFrame, name: str, metric: str, title: str, ranged: bool) -> Chart:
    if not ranged:
        errors = scored[metric].groupby(scored[name].map(_shown))
        middle, caption = errors.median(), "The median trial, and the best and the worst."
        return Intervals(
            name,
            middle.index,
            middle,
            errors.min(),
            errors.max(),
            key="Median, best and worst",
            x_title=title,
            caption=caption,
        )
    known = scored.dropna(subset=name)
    points = Points("Trials", known[name].astype(float), known[metric], [f"Trial {at}" for at in known.trial])
    return Scatter(name, [points], x_title=name, y_title=title)
