"""How often the screening doubts clean, real data, and what that costs a model in the backtest.

Usage: python scripts/measure_screening.py DATA_FOLDER [MODEL [PANEL ...]]

The folder holds `daily/` and `suite/`. MODEL is one that each site fits alone, `arima` by default. Both backtests are
scored on every value as it was published, the suspect ones included. A site with no suspect value is not run twice.
"""

import sys
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from fedcarbon.client.site import Site, SiteFiles
from fedcarbon.conf import catalog
from fedcarbon.datasets.load import load
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.evaluation.calibration import predict, stride, values_ahead
from fedcarbon.features.signals import typical_step
from fedcarbon.job import Choice, Task

# The file, the start of the test window, the horizon, and the `data.*` settings.
PANELS = {
    "global": ("daily/global", "2024-01-01", 28, {}),
    "china": ("daily/china", "2022-01-01", 28, {}),
    "weather": ("suite/weather", "2024-01-01", 7, {"future": ("temperature", "wind")}),
    "buildings": ("suite/buildings", "2022-01-01", 14, {"future": ("temperature", "radiation"), "country": "GB"}),
    "grids": ("suite/grids", "2024-01-01", 14, {"country": "US"}),
    "young_grids": ("suite/young_grids", "2024-07-01", 14, {"country": "US"}),
    "zones": ("suite/zones", "2008-01-01", 24, {"future": ("temperature",), "country": "US"}),
    "europe": ("suite/europe", "2023-01-01", 12, {"part": "fuel"}),
    "nations": ("suite/nations", "2011-01-01", 7, {}),
    "installations": ("suite/installations", "2017-01-01", 3, {"country": "none"}),
}


def mase(site, model, start, horizon):
    """Of the site's point forecasts over the test window; NaN if it cannot be tested."""
    values, frequency, first = site.series.values.to_numpy(), site.series.frequency, site.series.position(start)
    origins, scale = (
        np.arange(first - 1, len(values) - 1, stride(frequency)),
        typical_step(values[:first], frequency.season),
    )
    if first < 8 or not len(origins) or not scale:
        return np.nan
    forecaster = model.fit(site.history(start), Task(frequency, horizon))
    point = predict(forecaster, site.screening.seen_from(first - 1), origins).point
    return np.nanmean(np.abs(values_ahead(values, origins, horizon) - point)) / scale


def measure(folder, model, name, start, horizon, settings):
    sites, errors, verdicts = load(DataSettings(path=str(folder / f"{name}.csv.gz"), **settings)).sites, [], []
    for series in sites:
        off = replace(series, rules=replace(series.rules, screen=False))
        screened, plain = (Site(one, SiteFiles(folder, series.name)) for one in (series, off))
        without = mase(plain, model, datetime.fromisoformat(start), horizon)
        suspects = screened.screening.suspects
        errors.append((without, mase(screened, model, datetime.fromisoformat(start), horizon) if suspects else without))
        verdicts += {one.position: one.verdict for one in suspects}.values()
    steps, (without, screened) = sum(series.values.count() for series in sites), np.nanmean(errors, axis=0)
    return {
        "steps": steps,
        "doubted per 1,000": 1000 * len(verdicts) / steps,
        "left out per 1,000": 1000 * (len(verdicts) - verdicts.count("believed")) / steps,
        "MASE unscreened": without,
        "MASE": screened,
        "cost %": 100 * (screened / without - 1),
    }


def main(folder, model="arima", *names):
    built = catalog.build("model", Choice(model))
    table = pd.DataFrame({name: measure(Path(folder), built, *PANELS[name]) for name in names or PANELS}).T
    print(table.round(3).to_string())
    print(f"mean cost: {table['cost %'].mean():.2f}%")


if __name__ == "__main__":
    main(*sys.argv[1:])
