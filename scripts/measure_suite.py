"""Scores the accuracy suite beside its best peers, with a test of each difference, for one or more sets of settings.

Usage: python scripts/measure_suite.py SUITE.py [--tasks nations europe] [--with mode=local model.lstm=false]

The defaults are always run. Each entry of --with is one more run, whose settings are separated by commas.
"""

import argparse
import runpy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedcarbon.evaluation.significance import diebold_mariano


def p_value(rows: pd.DataFrame, first: str, second: str) -> float:
    """Of the difference between two columns' scaled errors. NaN where there are too few separate origins to tell."""
    errors = rows[[first, second]].sub(rows["actual"], axis=0).abs().div(rows["scale"], axis=0)
    losses = errors.groupby(rows["origin"]).mean()
    reach = (rows["time"] - rows["origin"]).max()
    overlap = int((losses.index < losses.index[0] + reach).sum())
    return diebold_mariano(losses[first].to_numpy()[None], losses[second].to_numpy()[None], overlap).p


def measure(suite: dict[str, Any], task: str, settings: list[str]) -> dict[str, float]:
    """One run's scores on the peers' rows."""
    folder: Path = suite["HERE"]
    ours = suite["backtest"](folder.parent / f"data/suite/{task}.csv.gz", [*suite["TASKS"][task].split(), *settings])
    rows = suite["joined"](suite["read"](folder / f"suite/{task}.csv.gz"), ours)
    best = min(suite["PEERS"], key=lambda peer: suite["mase"](rows, peer))
    return {
        "mase": suite["mase"](rows, "forecast"),
        "share": suite["mase"](rows, "forecast") / suite["mase"](rows, best),
        "p": p_value(rows, "forecast", best),
        "coverage": rows["actual"].between(rows["q10"], rows["q90"]).mean(),
        "pinball_share": suite["pinball"](rows, "q10", "q90") / suite["pinball"](rows, "chronos2_q10", "chronos2_q90"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite")
    parser.add_argument("--tasks", nargs="+")
    parser.add_argument("--with", dest="variants", nargs="+", default=[])
    options = parser.parse_args()
    suite = runpy.run_path(options.suite)
    for variant in ["", *options.variants]:
        settings = variant.split(",") if variant else []
        table = pd.DataFrame({task: measure(suite, task, settings) for task in options.tasks or suite["TASKS"]}).T
        table.loc["geometric mean"] = np.exp(np.log(table[["mase", "share", "pinball_share"]]).mean())
        print(variant or "defaults", table.round(3).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
