"""Words and figures that the page and the terminal share."""

import math
from collections.abc import Mapping
from typing import Any

Info = Mapping[str, Any]  # as in run.json


def figure(value: float | None, key: str = "") -> str:
    if value is None or not math.isfinite(value):
        return "undefined"
    return f"{value:.0%}" if key.startswith("coverage") else f"{value:.2f}"


def setup(info: Info) -> str:
    data = info["data"]
    mode = f"{info['mode']} ({info['strategy']})" if info["mode"] == "federated" else info["mode"]
    size = f"{data['sites']} site{'s' * (data['sites'] != 1)}, {data['frequency']}, {info['horizon']} leads"
    return f"{data['source']}: {size}; {info['model']}, {mode}"


def metric(info: Info) -> str:
    """MAPE where every site has one; zeros leave it undefined."""
    defined = all(row["mape"] is not None and math.isfinite(row["mape"]) for row in info["scores"].values())
    return "mape" if defined else "mase"


def headline(info: Info) -> tuple[str, list[str], list[str]]:
    """The backtest's short table: what it measures, its headings, and their keys among the scores."""
    name, levels = metric(info), info["quantiles"]
    headings = ["Lead 1", "Naive", "All leads", "Naive", "R2 at lead 1", f"In {levels[-1] - levels[0]:.0%} interval"]
    keys = [f"{name}_1", f"naive_{name}_1", name, f"naive_{name}", "r2_1", "coverage"]
    return "MAPE (%)" if name == "mape" else "MASE", headings, keys
