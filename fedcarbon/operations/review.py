"""Scores an earlier forecast against what has happened since."""

from pathlib import Path
from typing import Any

import pandas as pd

from fedcarbon.evaluation.outlook import iso
from fedcarbon.operations.saved import Continuation
from fedcarbon.spreadsheets import as_text


def review(earlier: Path, continuation: Continuation, folder: Path) -> dict[str, Any]:
    """Writes `review.csv`, the earlier `forecast.csv` with the actuals now known, and sums it up."""
    if not (path := earlier / "forecast.csv").exists():
        return {}
    table = pd.read_csv(path, dtype={"site": "str", "origin": "str", "time": "str"}, keep_default_na=False)
    rows = []
    for site in continuation.panel.sites:
        if saved := continuation.sites.get(site.name):
            actual = pd.Series(site.values.to_numpy(), iso(site.values.index, site.frequency))
            own = table[table["site"] == as_text(saved.name)].assign(site=as_text(site.name))
            rows.append(
                own.assign(actual=own["time"].map(actual), naive=own["origin"].map(actual)).dropna(subset="actual")
            )
    if not sum(map(len, rows)):
        return {}
    scored = pd.concat(rows)
    scored.to_csv(folder / "review.csv", index=False)
    actual, quantiles = scored["actual"], scored.filter(regex=r"^q[\d.]+$")
    columns = {
        "mape": 100 * (scored["forecast"] / actual.where(actual != 0) - 1).abs(),
        "naive_mape": 100 * (scored["naive"] / actual.where(actual != 0) - 1).abs(),
        "coverage": actual.between(quantiles.min(axis=1), quantiles.max(axis=1)),
    }
    by_site = pd.DataFrame(columns).groupby(scored["site"]).mean(skipna=False)
    return {"review": {"points": len(scored), **by_site.mean().to_dict()}}
