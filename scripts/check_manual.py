"""Runs the manual's samples, and the examples in `--help`, on small made-up data.

    python scripts/check_manual.py [PAGE.md | --help-examples]...

Each page's `sh`, `bash` and `python` blocks run in order in a new folder, which holds the files of `make_files`.
A block fenced as ```yaml file=NAME is written there. One that cannot run says why: ```sh needs=root.
"""

import io
import re
import shlex
import subprocess
import sys
import tempfile
import textwrap
import time
import traceback
from collections.abc import Iterator
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedcarbon.cli import main as cli
from fedcarbon.cli.menu import COMMANDS

ROOT = Path(__file__).resolve().parents[1]
HELP = "--help-examples"
NEEDS = ("root", "network", "data", "machines", "context")
_BLOCK = re.compile(r"^( *)```(\w*)([^\n]*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
# Samples that would download something, or start or call a server.
_OUTSIDE = re.compile(r"carbon_monitor|chronos|deploy (server|site|run|update|stop|status)")
# Added after a command's own settings, so that it is quick.
CHEAP = {
    "run": "workers=1 rounds=1",
    "forecast": "workers=1",
    "update": "workers=1 rounds=1",
    "benchmark": "workers=1 rounds=1 seeds=[0]",
    "tune": "workers=1 rounds=1 trials=2",
    "regress": "workers=1",
}


def make_files() -> None:
    random = np.random.default_rng(0)
    days = pd.date_range("2023-10-01", "2024-04-30", name="date")
    columns = pd.MultiIndex.from_product([["East", "North", "South"], ["Industry", "Power"]], names=["site", "sector"])
    week = 1 - 0.2 * (days.day_of_week.to_numpy()[:, None] > 4)
    wide = pd.DataFrame(week * random.normal(100, 3, (len(days), 6)) * np.arange(1, 7), days, columns)
    daily = wide.unstack().rename("value").reset_index()
    daily = pd.concat([daily, daily.groupby(["sector", "date"], as_index=False)["value"].sum().assign(site="All")])
    for name in "emissions", "march":
        daily[daily["date"] < "2024-04"].to_csv(f"{name}.csv", index=False)
    for name in "newer", "april":
        daily.to_csv(f"{name}.csv", index=False)
    make_downloads(random)
    for site, level in ("All", 16), ("North", 4), ("South", 6):
        row = f"{site},2024-01-01,2024-01-02,{level}.0,{level - 1}.0,{level + 1}.0,1,kt"
        Path(f"{site.lower()}.csv").write_text(f"site,origin,time,forecast,q10,q90,lead,unit\n{row}\n")

    table = pd.MultiIndex.from_product([columns.levels[0], range(1990, 2022)], names=["site", "year"]).to_frame(False)
    for driver, growth in ("people", 0.01), ("gdp", 0.03), ("energy", 0.02):
        table[driver] = 100 * np.exp(random.normal(growth, 0.015, (3, 32)).cumsum(axis=1).ravel())
    table["co2"] = table["people"] ** 0.3 * table["gdp"] ** 0.2 * table["energy"] ** 0.5 * random.normal(1, 0.01, 96)
    table.to_csv("table.csv", index=False)
    table.drop(columns="co2").tail(5).to_csv("new.csv", index=False)
    Path("plans.yaml").write_text("scenarios: {Trend: {}, Efficiency: {energy: -2% a year}}")


def make_downloads(random: np.random.Generator) -> None:
    """Stand-ins for the walk-through's two downloads, in the publisher's layout. The later one revises a sector."""
    days = pd.date_range("2023-07-01", "2025-04-30", name="date")
    levels = {"Japan": 1.3, "Spain": 0.3}
    rows = pd.MultiIndex.from_product(
        [levels, days, ["Industry", "Power"]], names=["country", "date", "sector"]
    ).to_frame(False)
    rows["value"] = rows["country"].map(levels) * random.normal(1, 0.03, len(rows))
    rows[rows["date"] < "2025-04"].to_csv("download.csv", index=False, date_format="%d/%m/%Y")
    rows.loc[rows["sector"] == "Industry", "value"] *= 1.02
    rows.to_csv("next-download.csv", index=False, date_format="%d/%m/%Y")


def command(words: list[str]) -> None:
    match words:
        case ["fedcarbon", name, *settings]:
            demo = name in ("run", "benchmark", "tune") and not any(word.startswith("data") for word in settings)
            cheap = ["data.path=emissions.csv"] * demo + CHEAP.get(name, "").split()
            if cli.main([name, *settings, *cheap]):
                raise RuntimeError(f"failed: {shlex.join(words)}")
        case ["make", *targets]:  # these are what CI itself runs, so it is enough that they exist
            subprocess.run(["make", "--dry-run", *targets], cwd=ROOT, check=True, capture_output=True)
        case [] | ["source", ".venv/bin/activate"]:
            pass
        case _:
            raise RuntimeError(f"cannot run {words[0]}; mark the block with needs=, as one of {', '.join(NEEDS)}")


def block(language: str, marks: dict[str, str], code: str, names: dict[str, Any]) -> None:
    if "file" in marks:
        Path(marks["file"]).write_text(code, "utf-8")
    elif "needs" in marks:
        if marks["needs"] not in NEEDS:
            raise RuntimeError(f"needs={marks['needs']} is none of {', '.join(NEEDS)}")
    elif language in ("python", "sh", "bash") and (found := _OUTSIDE.search(code)):
        raise RuntimeError(f"{found[0]} reaches outside; mark the block with needs=network or needs=machines")
    elif language == "python":
        exec(code, names)
    elif language in ("sh", "bash"):
        for line in code.replace("\\\n", " ").splitlines():
            command(shlex.split(line, comments=True))


def failures(page: str, text: str) -> Iterator[str]:
    names: dict[str, Any] = {"__name__": "__main__"}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        make_files()
        for found in _BLOCK.finditer(text):
            marks, printed = dict(re.findall(r"(\w+)=(\S+)", found[3])), io.StringIO()
            try:
                with redirect_stdout(io.StringIO()), redirect_stderr(printed):
                    block(found[2], marks, textwrap.dedent(found[4]), names)
            except Exception:
                line = text.count("\n", 0, found.start()) + 1
                yield f"{page}:{line}: {printed.getvalue()}{traceback.format_exc(-1)}"


def help_pages() -> list[str]:
    """The examples as pages: one for forecasting, and one for drivers, as each has a run called `first`."""
    blocks = [f"```sh\nfedcarbon {name} {entry.example}\n```\n" for name, entry in COMMANDS.items()]
    drivers = list(COMMANDS).index("regress")
    return ["".join(blocks[:drivers]), "".join(blocks[drivers:])]


def main(pages: list[str]) -> int:
    failed = []
    for page in pages or [HELP, str(ROOT / "README.md"), *map(str, sorted(ROOT.glob("docs/*.md")))]:
        started = time.perf_counter()
        for text in help_pages() if page == HELP else [Path(page).read_text("utf-8")]:
            failed += failures(page, text)
        print(f"{Path(page).name}: {time.perf_counter() - started:.0f} s", flush=True)
    print("\n".join(failed) or "Every sample ran.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
