"""Looks back at an earlier run: its backtest, and its forecast against what has happened since."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from fedcarbon.api.saved import Continuation
from fedcarbon.common.errors import UserError
from fedcarbon.evaluation.tables import quantile_columns, read_forecast
from fedcarbon.storage.results import Run
from fedcarbon.storage.spreadsheets import as_text


def review(earlier: Path, continuation: Continuation, folder: Path) -> dict[str, Any]:
    """What the earlier run adds to `run.json`."""
    found = _scored(earlier, continuation, folder)
    with suppress(UserError):  # a model may be passed on without its run.json
        found["test"] = Run(earlier).info.get("test")
    return found


def _scored(earlier: Path, continuation: Continuation, folder: Path) -> dict[str, Any]:
    """Writes `review.csv`, the earlier `forecast.csv` with the actuals now known, and sums it up."""
    try:
        table = read_forecast(earlier / "forecast.csv")
        by_site = table.groupby("site").indices
        # As instants, since the same times may now be written in another zone.
        origins, times = (pd.to_datetime(table[key], format="ISO8601", utc=True) for key in ("origin", "time"))
    except (OSError, KeyError, ValueError):
        return {"unreviewed": "the earlier forecast.csv is missing or was changed, so it was not scored"}
    rows = []
    for site in continuation.panel.sites:
        if (saved := continuation.sites.get(site.name)) and (own := by_site.get(as_text(saved.name))) is not None:
            actual = site.values.set_axis(pd.to_datetime(site.values.index, utc=True))
            known = {"actual": times[own].map(actual), "naive": origins[own].map(actual)}
            rows.append(table.loc[own].assign(site=as_text(site.name), **known).dropna(subset="actual"))
    if not sum(map(len, rows)):
        return {}
    scored = pd.concat(rows)
    scored.to_csv(folder / "review.csv", index=False)
    actual, quantiles = scored["actual"], scored[quantile_columns(scored)]
    columns = {
        "mape": 100 * (scored["forecast"] / actual.where(actual != 0) - 1).abs(),
        "naive_mape": 100 * (scored["naive"] / actual.where(actual != 0) - 1).abs(),
        "coverage": actual.between(quantiles.min(axis=1), quantiles.max(axis=1)),
    }
    means = pd.DataFrame(columns).groupby(scored["site"]).mean(skipna=False)
    return {"review": {"points": len(scored), **means.mean().to_dict()}}
