"""Measures what late sites gain from early ones, and what sites that lie cost the others.

Usage: python scripts/measure_federation.py late|liars KEY=VALUE ...

The settings are those of a run. `late` makes every third site three steps late. `liars` has five sites multiply all
that they send by -10, and gives the mean MAPE of all sites and of those with under a year of history.
"""

import sys
from tempfile import TemporaryDirectory

import pandas as pd

import fedcarbon
from fedcarbon.cli.overrides import tree

LIES = {"conditions": {"faulty": 5, "fault": "flip", "fault_size": 10}}


def backtest(settings: dict, **changes: object) -> pd.DataFrame:
    with TemporaryDirectory() as folder:
        return fedcarbon.run(**settings | changes, output=folder).backtest.dropna(subset="actual")


def late(settings: dict) -> pd.DataFrame:
    sites = list(fedcarbon.inspect(**settings).series["site"].unique()[::3])
    errors, coverage = {}, {}
    for name, delay in ("alone", {}), ("helped", dict.fromkeys(sites, 3)):
        rows = backtest(settings, delay=delay).query("site in @sites")
        errors[name] = (rows["actual"] - rows["forecast"]).abs().groupby([rows["lead"], rows["site"]]).mean()
        coverage[name] = rows["actual"].between(rows["q10"], rows["q90"]).groupby(rows["lead"]).mean()
    ratio = (errors["helped"] / errors["alone"]).groupby("lead").mean()
    return pd.DataFrame({"error_ratio": ratio, **coverage}).filter([1, 2, 3, 7, 14], axis=0)


def liars(settings: dict) -> pd.DataFrame:
    starts = fedcarbon.inspect(**settings).series.groupby("site")["time"].min()
    young = starts.index[starts > pd.Timestamp(str(settings["test_start"])) - pd.DateOffset(years=1)]
    scores = {}
    for name, changes in {
        "clean": {},
        "alone": {"mode": "local"},
        "fedavg": LIES,
        "median": LIES | {"strategy": "median"},
        "median, secure": LIES | {"strategy": "median", "privacy": "secagg"},
    }.items():
        rows = backtest(settings, **changes)
        mape = 100 * (rows["forecast"] / rows["actual"] - 1).abs().groupby(rows["site"]).mean()
        scores[name] = {"all": mape.mean(), "young": mape[young].mean()}
    return pd.DataFrame(scores).T


if __name__ == "__main__":
    print({"late": late, "liars": liars}[sys.argv[1]](tree(sys.argv[2:])).round(3).to_string())
