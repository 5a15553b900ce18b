"""How format_1.tar.gz was made. It runs only on that release, commit 557ff01, with its tests on the path.

Usage, in an empty folder: python make_format_1.py
"""

import tarfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from deployment.test_runs import Link, TaskIdentity
from panels import table

import fedcarbon
from fedcarbon.cli.main import main

HYBRID = {"model": {"hidden": 4, "tree_exchanges": 3}, "horizon": 3, "rounds": 2}
RUN = HYBRID | {"workers": 1, "data": {"country": "FR"}}
DP = {"name": "dp", "epsilon": 4}


def interrupt(output, moment, **settings):
    def stop(activity, done):
        if activity == moment:
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        fedcarbon.run(first, output=output, progress=stop, **RUN | settings)


series = table(("East", "North", "South"), steps=530, parts=("Power",)).round({"value": 2})
series.to_csv("series.csv", index=False)
first = pd.read_csv("series.csv").query("date < '2022-06-01'")
fedcarbon.run(first, output="hybrid", totals="month", **RUN)
fedcarbon.run(first, output="private", privacy=DP, **RUN)
for model in "naive", "arima", "ets", "grey", "mlp", "elm":
    options = {"name": model, "hidden": 4} if model in ("mlp", "elm") else model
    fedcarbon.run(first, output=model, **RUN | {"model": options})
interrupt("interrupted", "backtest fit: blend")
interrupt("interrupted_private", "backtest fit: round 1", privacy=DP)

random = np.random.default_rng(0)
rows = pd.DataFrame(random.uniform(1, 9, (60, 2)).round(2), columns=["people", "gdp"])
rows.assign(co2=3 * rows.people + rows.gdp + random.normal(0, 0.1, 60).round(2)).to_csv("rows.csv", index=False)
regression = fedcarbon.regress(pd.read_csv("rows.csv"), target="co2", models=["ridge"], splits=2, output="regression")
fedcarbon.predict(regression, "rows.csv", output="predicted")

TaskIdentity.run_id = TaskIdentity.node_id = TaskIdentity.task_id = 1
Path("data").mkdir()
link = Link(Path("data"))
main(["deploy", "init", "host=localhost", f"sites=[{','.join(link.names)}]", "output=kits"])
kits = {path.parent for path in Path("kits").rglob("kit.yaml")} - {Path("kits/server")}
link.homes = {
    node: replace(home, folder=kit) for (node, home), kit in zip(link.homes.items(), sorted(kits), strict=True)
}
link.folder = Path("kits/server")
link.run(HYBRID)


def kept(member):
    """All but the reports, which are large and which nothing reads again."""
    unread = member.name.endswith("report.html") or "/state/work" in member.name
    member.uname = member.gname = ""
    return None if unread else member


with tarfile.open("format_1.tar.gz", "w:gz") as archive:
    for path in sorted(Path().iterdir()):
        if path.name != "format_1.tar.gz":
            archive.add(path, filter=kept)
