"""CPU time to load a long CSV, beside `pandas.read_csv`: python scripts/time_reading.py [ROWS ...]"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from fedcarbon.datasets.load import load
from fedcarbon.datasets.settings import DataSettings

# Sites, parts and step; the number of times follows from the number of rows.
SHAPES = {
    "50 sites, 5 parts, daily": (50, 5, "D"),
    "1,000 sites, daily": (1000, 1, "D"),
    "10 sites, hourly": (10, 1, "h"),
    "1 site, by the minute": (1, 1, "min"),
}


def write_table(path: Path, rows: int, sites: int, parts: int, step: str) -> None:
    keys = {
        "site": [f"Site {number}" for number in range(sites)],
        "time": pd.date_range("2000-01-01", periods=rows // (sites * parts), freq=step),
        "sector": [f"Sector {number}" for number in range(parts)],
    }
    table = pd.MultiIndex.from_product(keys.values(), names=list(keys)).to_frame(index=False)
    table["value"] = np.random.default_rng(0).lognormal(size=len(table)).round(6)
    table.drop(columns=[] if parts > 1 else "sector").to_csv(path, index=False)


def cpu_seconds(work: Callable[[], object]) -> float:
    """The best of three, summed over all threads."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        work()
        seconds.append(time.process_time() - start)
    return min(seconds)


def main(sizes: list[int]) -> None:
    print(f"{'table':<26}{'rows':>12}{'load':>8}{'pandas':>8}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, shape in SHAPES.items():
            for rows in sizes:
                write_table(path, rows, *shape)
                ours = cpu_seconds(partial(load, DataSettings(path=str(path))))
                theirs = cpu_seconds(partial(pd.read_csv, path))
                print(f"{name:<26}{rows:>12,}{ours:>7.2f}s{theirs:>7.2f}s{ours / theirs:>7.1f}")


if __name__ == "__main__":
    main([int(rows) for rows in sys.argv[1:]] or [100_000, 1_000_000])
