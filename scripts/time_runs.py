"""Times whole commands in turn, and prints each speed target beside what was measured. Linux only.

Usage: python scripts/time_runs.py commands DATA TEST_START 'BASELINE COMMAND' [--repeats 3]
       python scripts/time_runs.py network DATA TEST_START 'BASELINE COMMAND' [--rounds 200]
       python scripts/time_runs.py earlier DATA ANNUAL_DATA CHECKOUT
       python scripts/time_runs.py scale DATA [--sites 140 1000] [--days 1826] [--totals]

`commands` starts Ray, so run it where there is no network, such as under `unshare -rn`. The baseline of `network` is
given the data, the test's start and the rounds. CHECKOUT is a folder with an earlier release's source.
"""

import argparse
import filecmp
import shlex
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from fedcarbon.datasets.load import load
from fedcarbon.datasets.settings import DataSettings

OURS = [sys.executable, "-P", "-m", "fedcarbon"]
FIVE_YEARS = 1826


def memory(pid: int) -> int:
    """Resident bytes of a process and its descendants, on Linux."""
    with suppress(OSError):
        children = [
            int(child) for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()
        ]
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 + sum(map(memory, children))
    return 0


def measure(command: list[str], status: int = 0, output: IO | int = subprocess.DEVNULL) -> tuple[float, int]:
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, memory(process.pid))
            time.sleep(min(0.25, (time.perf_counter() - start) / 200))
    if process.returncode != status:
        sys.exit(f"{shlex.join(command)} failed")
    return time.perf_counter() - start, peak


def show(name: str, seconds: float, peak: int) -> None:
    print(f"{name:42} {seconds:7.2f} s {peak / 1e9:5.1f} GB", flush=True)


def judge(name: str, ratio: float, target: str) -> None:
    print(f"{name:42} {ratio:7.2f}   target: {target}", flush=True)


def commands(data: str, test_start: str, baseline: str, repeats: int) -> None:
    task = [f"data.path={data}", f"test_start={test_start}"]
    flower = [sys.executable, str(Path(__file__).with_name("flower_simulation.py"))]
    found: dict[str, list[tuple[float, int]]] = {}
    for _ in range(repeats):
        with TemporaryDirectory() as folder:
            for name, command in {
                "baseline": shlex.split(baseline),
                "run": [*OURS, "run", *task, f"output={folder}/run"],
                "run horizon=1": [*OURS, "run", *task, "horizon=1", f"output={folder}/one"],
                "run runtime=ray": [*OURS, "run", *task, "runtime=ray", f"output={folder}/ray"],
                "Flower's simulation": [*flower, *task, f"output={folder}/flower"],
                "forecast": [*OURS, "forecast", f"run={folder}/run", f"output={folder}/forecast"],
                "update": [*OURS, "update", f"run={folder}/run", f"output={folder}/update"],
                "--help": [*OURS, "--help"],
                "a mistyped key": [*OURS, "run", "horizn=1"],
                "import hydra": [sys.executable, "-c", "import hydra"],
            }.items():
                found.setdefault(name, []).append(measure(command, 2 * (name == "a mistyped key")))
            for other in "ray", "flower":
                if not filecmp.cmp(f"{folder}/run/backtest.csv", f"{folder}/{other}/backtest.csv", shallow=False):
                    sys.exit(f"{other} gave another backtest")
    took = {name: median(seconds for seconds, _ in results) for name, results in found.items()}
    for name, results in found.items():
        show(name, took[name], max(peak for _, peak in results))
    for top, bottom, target in (
        ("baseline", "run", "at least 6"),
        ("baseline", "run horizon=1", "at least 8"),
        ("Flower's simulation", "run", "at least 2"),
        ("forecast", "run", "at most 0.25"),
        ("--help", "import hydra", "about 1"),
        ("a mistyped key", "import hydra", "about 1"),
    ):
        judge(f"{top} / {bottom}", took[top] / took[bottom], target)


def network(data: str, test_start: str, baseline: str, rounds: int) -> None:
    took = {}
    ours = [sys.executable, str(Path(__file__).with_name("own_network.py"))]
    for name, command in ("baseline", shlex.split(baseline)), ("TorchModel", ours):
        with TemporaryFile("w+") as output:
            took[name], peak = measure(["taskset", "-c", "0", *command, data, test_start, str(rounds)], output=output)
            output.seek(0)
            show(f"{name}, {output.readlines()[-1].strip()}", took[name], peak)
    judge("baseline / TorchModel", took["baseline"] / took["TorchModel"], "at least 2")


def earlier(data: str, annual: str, checkout: str) -> None:
    with TemporaryDirectory() as folder:
        grow(data, 140, FIVE_YEARS, daily := Path(folder, "data.csv"))
        for name, path, target in ("140 sites", daily, 2), ("annual", annual, 4):
            took = []
            for release, prefix in ("earlier", ["env", f"PYTHONPATH={checkout}"]), ("now", []):
                output = f"output={folder}/{name} {release}"
                seconds, peak = measure([*prefix, *OURS, "run", f"data.path={path}", output])
                show(f"{name}, {release}", seconds, peak)
                took.append(seconds)
            judge(f"{name}, earlier / now", took[0] / took[1], f"at least {target}")


def grow(data: str, sites: int, days: int, path: Path, totals: bool = False) -> None:
    """A long file of the data's sites and parts, repeated to this size, each copy with noise of its own."""
    originals, random = load(DataSettings(path=data), None).sites, np.random.default_rng(0)
    dates = pd.date_range(end="2024-12-31", periods=days).date
    columns = {"site": pa.string(), "date": pa.date32(), "sector": pa.string(), "value": pa.float64()}
    with csv.CSVWriter(path, schema := pa.schema(columns)) as file:
        for number in range(sites):
            site, copy = originals[number % len(originals)], number // len(originals)
            for part, values in [("all", site.values)] if totals or site.parts.empty else site.parts.items():
                whole_years = values.to_numpy()[: len(values) // 364 * 364]
                noisy = np.resize(whole_years, days) * random.lognormal(0, 0.02, days)
                name = f"{site.name} {copy}" if copy else site.name
                file.write(pa.table([[name] * days, dates, [part] * days, noisy.round(6)], schema=schema))


def scale(data: str, sites: list[int], days: int, totals: bool) -> None:
    each = []
    for count in sites:
        with TemporaryDirectory() as folder:
            grow(data, count, days, path := Path(folder, "data.csv"), totals)
            seconds, peak = measure([*OURS, "run", f"data.path={path}", f"output={folder}/run"])
        show(f"{count} sites of {days} days", seconds, peak)
        each.append(seconds / count)
    for more, fewer, cost, before in zip(sites[1:], sites, each[1:], each, strict=False):
        judge(f"a site-day, {more} sites / {fewer}", cost / before, "at most 1.3")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    kinds, parsers = parser.add_subparsers(required=True), {}
    for work, names in {
        commands: ["data", "test_start", "baseline"],
        network: ["data", "test_start", "baseline"],
        earlier: ["data", "annual", "checkout"],
        scale: ["data"],
    }.items():
        parsers[work] = kinds.add_parser(work.__name__)
        parsers[work].set_defaults(work=work)
        for name in names:
            parsers[work].add_argument(name)
    parsers[commands].add_argument("--repeats", type=int, default=3)
    parsers[network].add_argument("--rounds", type=int, default=200)
    parsers[scale].add_argument("--sites", type=int, nargs="+", default=[140, 1000])
    parsers[scale].add_argument("--days", type=int, default=FIVE_YEARS)
    parsers[scale].add_argument("--totals", action="store_true", help="leave out the sectors")
    options = vars(parser.parse_args())
    options.pop("work")(**options)


if __name__ == "__main__":
    main()
