"""Looks back at an earlier run: its backtest, and its forecast against what has happened since."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedcarbon.answers.changes import in_utc
from fedcarbon.answers.yardstick import LAST_VALUE, guesses
from fedcarbon.api.saved import Continuation
from fedcarbon.common.errors import UserError
from fedcarbon.datasets.screening import screen
from fedcarbon.evaluation.tables import quantile_columns, read_forecast
from fedcarbon.storage.results import Run
from fedcarbon.storage.spreadsheets import as_text


def review(earlier: Path, continuation: Continuation, folder: Path) -> dict[str, Any]:
    """What the earlier run adds to `run.json`."""
    found = _scored(earlier, continuation, folder)
    renamed = {name: saved.name for name, saved in continuation.sites.items() if saved.name != name}
    if renamed:
        found["renamed"] = renamed
    with suppress(UserError):  # a model may be passed on without its run.json
        found["test"] = Run(earlier).info.get("test")
    return found


def _scored(earlier: Path, continuation: Continuation, folder: Path) -> dict[str, Any]:
    """Writes `review.csv`, the earlier `forecast.csv` with the actuals now known, and sums it up.

    Suspect values are not scored.
    """
    try:
        table = read_forecast(earlier / "forecast.csv")
        by_site = table.groupby("site").indices
        # As instants, since the same times may now be written in another zone.
        origins, times = (pd.to_datetime(table[key], format="ISO8601", utc=True) for key in ("origin", "time"))
    except (OSError, KeyError, ValueError):
        return {"unreviewed": "the earlier forecast.csv is missing or was changed, so it was not scored"}
    rows, guessed = [], []
    for site in continuation.panel.sites:
        saved = continuation.sites.get(site.name)
        own = by_site.get(as_text(saved.name)) if saved else None
        if own is None:
            continue
        values = screen(site).settled().values
        clock = in_utc(values.index)
        origin, steps = clock.get_indexer(origins[own])[0], clock.get_indexer(times[own])
        scored = (steps >= 0) & values.notna().to_numpy()[steps] & (origin >= 0)
        if scored.any():
            own, steps = own[scored], steps[scored]
            found = guesses(site, values.to_numpy(), np.array([origin]), steps.max() - origin)
            guessed.append(pd.DataFrame({name: guess[0, steps - origin - 1] for name, guess in found.items()}, own))
            rows.append(table.loc[own].assign(site=as_text(site.name), actual=values.to_numpy()[steps]))
    if not rows:
        return {}
    plain = pd.concat(guessed)
    known = pd.concat(rows).assign(naive=plain[LAST_VALUE])
    known.to_csv(folder / "review.csv", index=False)
    return {"review": _summary(known, plain)}


def _summary(known: pd.DataFrame, guessed: pd.DataFrame) -> dict[str, Any]:
    """Means over the sites. `guessed` has a column for each plain guess, and the rows of `known`."""
    actual, quantiles = known["actual"], known[quantile_columns(known)]
    errors = 100 * (guessed.assign(model=known["forecast"]).div(actual.where(actual != 0), axis=0) - 1).abs()
    means = errors.groupby(known["site"]).mean(skipna=False).mean()
    inside = actual.between(quantiles.min(axis=1), quantiles.max(axis=1))
    guess = means.drop("model").fillna(np.inf).idxmin()
    return {
        "points": len(known),
        "mape": means["model"],
        "naive_mape": means[LAST_VALUE],
        "guess": guess,
        "guess_mape": means[guess],
        "coverage": inside.groupby(known["site"]).mean().mean(),
    }
