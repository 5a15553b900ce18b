"""The report of a run, an update or a forecast."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedcarbon.evaluation.metrics import measure
from fedcarbon.evaluation.outlook import Outlook
from fedcarbon.evaluation.tables import forecast_tables
from fedcarbon.report import wording
from fedcarbon.report.page import numbers, render

POINTS = 40_000  # over all the sites' charts, which keeps the page small


def write(path: Path, info: wording.Info, backtests: Iterable[Outlook], forecasts: Sequence[Outlook]) -> None:
    most = int(np.clip(POINTS // max(len(forecasts), 1), 20, 800))
    name = wording.metric(info)
    charts = {
        outlook.site: {"name": outlook.site, "unit": outlook.unit, **_ahead(outlook, most)} for outlook in forecasts
    }
    errors, naive = [], []
    for outlook in backtests:
        by_lead = measure(outlook, by_lead=True)
        errors.append(by_lead[name])
        naive.append(by_lead[f"naive_{name}"])
        charts.setdefault(outlook.site, {"name": outlook.site, "unit": outlook.unit})["backtest"] = _band(
            outlook, np.s_[-most:, 0]
        )
    data = {
        "sites": list(charts.values()),
        "errors": {"model": numbers(pd.DataFrame(errors).mean()), "naive": numbers(pd.DataFrame(naive).mean())},
        "losses": {phase: numbers(losses) for phase, losses in info["losses"].items()},
    }
    totals = [row for outlook in forecasts if outlook.totals for row in forecast_tables(outlook)["totals"].to_pylist()]
    context = {"setup": wording.setup(info), "headline": wording.headline(info), "totals": totals}
    render("run.html", path, info=info, data=data, **context)


def _ahead(outlook: Outlook, most: int) -> dict[str, Any]:
    past = slice(max(outlook.origins[0] + 1 - most, 0), outlook.origins[0] + 1)
    leads = np.s_[0, :: math.ceil(outlook.band.point.shape[1] / most)]
    return {
        "history": {"x": outlook.times[past], "actual": numbers(outlook.observed[past])},
        "forecast": _band(outlook, leads),
    }


def _band(outlook: Outlook, chosen: tuple[int | slice, int | slice]) -> dict[str, Any]:
    band = outlook.band
    lines = {"point": band.point, "low": band.quantiles[0], "high": band.quantiles[-1], "actual": outlook.actual}
    return {"x": [outlook.times[at] for at in outlook.targets[chosen]]} | {
        key: numbers(line[chosen]) for key, line in lines.items()
    }
