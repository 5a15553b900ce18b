"""Words and figures that the page and the terminal share."""

import math
import numbers
import re
from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import Any

from fedcarbon.common.wording import counted

Info = Mapping[str, Any]  # as in run.json

_STEPS = {
    "hourly": "hour",
    "daily": "day",
    "weekly": "week",
    "monthly": "month",
    "quarterly": "quarter",
    "annual": "year",
}
# Control codes, line breaks, marks that reverse the text after them, and bytes that were not Unicode.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text)


def number(value: Any) -> str:
    """A table's cell: about four figures for a fraction, nothing for a missing value, and the rest as it is."""
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
        if not math.isfinite(value):
            return ""
        return format(value, ",.0f" if 1000 <= abs(float(value)) < 1e15 else ".4g")
    return "" if value is None else str(value)


def percent(change: float) -> str:
    """A change as a signed percentage, with no sign where it rounds to nothing."""
    return "" if not math.isfinite(change) else f"{change:+.1%}" if abs(change) >= 5e-4 else "0.0%"


def figure(value: float | None, key: str = "") -> str:
    if value is None or not math.isfinite(value):
        return ""
    return f"{value:.0%}" if key.startswith("coverage") else f"{value:.2f}"


def about(info: Info) -> dict[str, Any]:
    """What every page says of its data."""
    data = info["data"]
    return {"notes": [*info["notes"], *data["notes"]], "synthetic": data["synthetic"], "citation": data["citation"]}


def amount(value: float | None, unit: str | None = None) -> str:
    """A quantity to about four figures, with its unit if it has one; nothing if it is missing."""
    words = "" if value is None else number(float(value))
    return f"{words} {unit}" if words and isinstance(unit, str) else words


def capital(words: str) -> str:
    """The words with a capital first letter, and the rest as they are."""
    return words[:1].upper() + words[1:]


def signed(value: float) -> str:
    """A change, with its sign."""
    return f"+{amount(value)}" if value > 0 else amount(value)


def chance(probability: float) -> str:
    """A probability in whole percent. It is never shown as certain, as no estimate is that good."""
    return "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else f"{probability:.0%}"


def setup(info: Info) -> str:
    """A run's data and horizon, in one line."""
    data = info["data"]
    sites, ahead = counted(data["sites"], "site"), counted(info["horizon"], step(info))
    return f"{data['source']}: {sites}, {data['frequency']}, forecast {ahead} ahead"


def metric(info: Info) -> str:
    """The metric to show: "mape" where every site has one, and "mase" where zeros leave it undefined."""
    defined = all(
        row["mape"] is not None and math.isfinite(row["mape"])
        for row in [*info["scores"].values()] or [info["summary"]]
        if row
    )
    return "mape" if defined else "mase"


def best_guess(info: Info, site: str | None = None) -> tuple[str, float]:
    """The name and the error of the best plain guess: at a site, or for all together."""
    yardstick = info.get("yardstick") or {}
    found = yardstick if site is None else yardstick.get("sites", {}).get(site)
    if not found:
        scored = info["summary"] if site is None else info["scores"][site]
        found = {"guess": "the last value", "error": scored[f"naive_{metric(info)}"]}
    return found["guess"], math.nan if found["error"] is None else found["error"]


def scores(info: Info) -> tuple[str, list[str], list[list[str]]]:
    """The backtest's short table: what it measures, its headings, and a row for each site and one for the mean."""
    name, gains = metric(info), info.get("sharing_gain") or {}
    headings = [
        "Site",
        f"Next {step(info)}",
        "Whole horizon",
        "Best plain guess",
        "Which guess",
        "Inside the band",
        f"R2, next {step(info)}",
    ]
    if gains:
        headings.append("Gain from federating")
    rows = []
    for site, row in [*info["scores"].items(), (None, info["summary"])]:
        guess, error = best_guess(info, site)
        cells = [figure(row[f"{name}_1"]), figure(row[name]), figure(error), guess, figure(row["coverage"], "coverage")]
        cells.append(figure(row["r2_1"]))
        if gains:
            cells.append(percent(fmean(gains.values()) if site is None else gains.get(site, math.nan)))
        rows.append(["Mean" if site is None else site, *cells])
    return unit(info), headings, rows


def band(info: Info) -> str:
    """What the stretch between the outermost quantiles is called."""
    return f"{promise(info):.0%} range"


def unit(info: Info) -> str:
    return "MAPE (%)" if metric(info) == "mape" else "MASE"


def step(info: Info) -> str:
    return _STEPS.get(info["data"]["frequency"], "step")


def reach(info: Info) -> int:
    """The longest lead that was tested, since none can be longer than the window."""
    return min(info["horizon"], info["window"]["steps"])


def promise(info: Info) -> float:
    """The share of actual values that should lie between the outermost quantiles."""
    return info["quantiles"][-1] - info["quantiles"][0]


def joined(names: Iterable[object], most: int = 6) -> str:
    """Names as in a sentence: "a, b and c", or past `most` of them "a, b and 3 more"."""
    words = [str(name) for name in names]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def axis(unit: str | None, quantity: str | None = None) -> str:
    """The title of an axis of the data's own values."""
    return f"{quantity or 'Value'} ({unit or 'unit: set data.unit'})"


def share(count: int, of: int) -> str:
    """The words before "sites": "3 of 14", "none of the 14", "all 14" or "both"."""
    if not count:
        return f"none of the {of:,}"
    return f"{count:,} of {of:,}" if count < of else "both" if of == 2 else f"all {of:,}"
