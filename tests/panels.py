"""Small made-up data, and settings that make a run quick."""

import numpy as np
import pandas as pd

from fedcarbon.datasets.load import load
from fedcarbon.datasets.settings import DataSettings

QUICK = {"rounds": 2, "workers": 1, "horizon": 7}
SMALL_HYBRID = {"name": "hybrid", "tree_exchanges": 3, "hidden": 8}


def table(names=("France", "Japan", "Spain"), steps=200, freq="D", start="2021-01-01", parts=("Power", "Industry")):
    """A long table with a season, persistent noise, and values that no two cells share."""
    times, rows = pd.date_range(start, periods=steps, freq=freq), []
    season = np.sin(2 * np.pi * np.arange(steps) / {"D": 7, "h": 24}.get(freq, 12))
    for number, name in enumerate(names):
        for which, part in enumerate(parts):
            shocks = np.random.default_rng([number, which]).normal(0, 0.03, steps)
            noise = np.convolve(shocks, 0.8 ** np.arange(30))[:steps]
            values = 37.3 * (number + 1) * (which + 1) * np.exp(0.15 * season + noise)
            rows.append(pd.DataFrame({"site": name, "date": times, "sector": part, "value": values}))
    long = pd.concat(rows, ignore_index=True)
    return long if len(parts) > 1 else long.drop(columns="sector")


def single(values, name="Plant", freq="D", start="2021-01-01"):
    times = pd.date_range(start, periods=len(values), freq=freq)
    return pd.DataFrame({"site": name, "date": times, "value": np.asarray(values, float)})


def sites(frame, **settings):
    return load(DataSettings(**settings), frame).sites
