"""Words and figures that the page and the terminal share."""

import math
import numbers
import re
from collections.abc import Iterable, Mapping
from typing import Any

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
    return f"{change:+.1%}" if math.isfinite(change) else ""


def figure(value: float | None, key: str = "") -> str:
    if value is None or not math.isfinite(value):
        return ""
    return f"{value:.0%}" if key.startswith("coverage") else f"{value:.2f}"


def about(info: Info) -> dict[str, Any]:
    """What every page says of its data."""
    data = info["data"]
    return {"notes": [*info["notes"], *data["notes"]], "synthetic": data["synthetic"], "citation": data["citation"]}


def setup(info: Info) -> str:
    data = info["data"]
    mode = f"{info['mode']} ({info['strategy']})" if info["strategy"] else info["mode"]
    size = f"{data['sites']} site{'s' if data['sites'] != 1 else ''}, {data['frequency']}, {info['horizon']} leads"
    return f"{data['source']}: {size}; {info['model']}, {mode}"


def metric(info: Info) -> str:
    """MAPE where every site has one; zeros leave it undefined."""
    defined = all(
        row["mape"] is not None and math.isfinite(row["mape"])
        for row in [*info["scores"].values()] or [info["summary"]]
        if row
    )
    return "mape" if defined else "mase"


def scores(info: Info) -> tuple[str, list[str], list[list[str]]]:
    """The backtest's short table: what it measures, its headings, and a row for each site and one for the mean."""
    name = metric(info)
    headings = ["Lead 1", "Naive", "All leads", "Naive", "R2 at lead 1", f"In {promise(info):.0%} band"]
    keys = [f"{name}_1", f"naive_{name}_1", name, f"naive_{name}", "r2_1", "coverage"]
    rows = [*info["scores"].items(), ("Mean", info["summary"])]
    return unit(info), ["Site", *headings], [[site, *(figure(row[key], key) for key in keys)] for site, row in rows]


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
    return f"{quantity or 'Value'} ({unit or 'no unit given: set data.unit'})"


def share(count: int, of: int) -> str:
    """The words before "sites": "3 of 14", "all 14" or "both"."""
    return f"{count:,} of {of:,}" if count < of else "both" if of == 2 else f"all {of:,}"
