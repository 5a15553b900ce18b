"""Scores the three reference tasks beside the peers' stored forecasts, as means over seeds.

Usage: python scripts/measure_accuracy.py DATA_FOLDER SCORER.py [--seeds 0 1 2] [--tasks global] [KEY=VALUE ...]

The scorer's `compare(task, backtest_path)` returns a table with a row for each peer and one named "ours".
"""

import argparse
import runpy
import tempfile
from pathlib import Path

import pandas as pd

import fedcarbon
from fedcarbon.cli.overrides import tree

TASKS = {
    "global": ["test_start=2024-01-01"],
    "china": ["test_start=2022-01-01", "data.country=CN"],
    "newcomers": ["test_start=2022-01-01", "data.country=CN"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scorer")
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    options = parser.parse_intermixed_args()
    compare = runpy.run_path(options.scorer)["compare"]
    rows = {}
    for task in options.tasks:
        tables = []
        for seed in options.seeds:
            with tempfile.TemporaryDirectory() as folder:
                settings = tree([*TASKS[task], *options.settings])
                done = fedcarbon.run(options.data / f"{task}.csv.gz", seed=seed, output=folder, **settings)
                tables.append(compare(task, done.folder / "backtest.csv"))
        scores = sum(tables) / len(tables)
        shares = (scores.loc["ours"] / scores.drop("ours").min())[["lead_1", "all_leads", "pinball"]]
        rows[task] = pd.concat([scores.loc["ours"].drop(["lead_7", "lead_28"]), shares.add_suffix("_share")])
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    main()
