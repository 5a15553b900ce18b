"""The deployment beside Flower's own commands and SuperNodes."""

import re
import statistics
from collections.abc import Sequence

from rehearsal.checks import check, wait_for
from rehearsal.deployment import Deployment
from rehearsal.machines import PORT, SERVER, Machine

# Any other Flower app. Its nodes do nothing but leave a mark in their working folder, and it times the exchanges.
OTHER_APP = """
import pathlib, time
from flwr.app import Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import ServerApp

client = ClientApp()
server = ServerApp()

@client.query()
def nothing(message, context):
    pathlib.Path("other-app-ran").touch()
    return Message(RecordDict(), reply_to=message)

@server.main()
def main(grid, context):
    for _ in range(context.run_config["exchanges"]):
        begun = time.monotonic()
        replies = grid.send_and_receive([Message(RecordDict(), node, "query") for node in grid.get_node_ids()])
        print("answered by", sum(not reply.has_error() for reply in replies), "in", time.monotonic() - begun)
"""
OTHER_PROJECT = """
project = {name = "other", version = "1.0.0"}
[tool.flwr.app]
publisher = "other"
components = {serverapp = "other:server", clientapp = "other:client"}
config = {exchanges = 1}
"""


def plain_flower(deployment: Deployment) -> None:
    _use_stock_nodes(deployment, deployment.sites[:1])
    _run_other_app(deployment, 1)
    marked = [site for site in deployment.sites if any(site.folder.rglob("other-app-ran"))]
    refused = all((site.folder / "kit/sent/_no-run.jsonl").exists() for site in deployment.sites[1:])
    check(marked == deployment.sites[:1] and refused, "another app runs on a stock SuperNode, and at no `deploy site`")
    _flwr_run(deployment, "kit/app", 'name="plain" settings="{model: naive}"')
    done = all((site.folder / "kit/runs/plain/forecast.csv").exists() for site in deployment.sites)
    check(done, "`flwr run` runs fedcarbon, on a stock SuperNode too")


def overhead(deployment: Deployment) -> None:
    ours = statistics.median(deployment.info("first")["deployment"]["seconds"]["train.round"])
    _use_stock_nodes(deployment, deployment.sites)
    exchanges = _run_other_app(deployment, 7)[1:]  # the first also fetches the app
    check({count for count, _ in exchanges} == {len(deployment.sites)}, "every site answered the no-op exchanges")
    stock = statistics.median(seconds for _, seconds in exchanges)
    print(f"Median round, training included: {ours:.1f} s; no-op under Flower's defaults: {stock:.1f} s")
    check(ours <= 1.5 * stock, f"a round takes {ours / stock:.2f} times a no-op exchange, and at most 1.5")


def _use_stock_nodes(deployment: Deployment, sites: Sequence[Machine]) -> None:
    for site in sites:
        assert site.service
        site.service.stop()
        site.service = site.start(
            "supernode",
            *("flower-supernode", "--superlink", f"{SERVER}:{PORT}", "--root-certificates", "kit/ca.crt"),
            *("--auth-supernode-private-key", "kit/site.key", "--node-config", 'kit="kit"'),
            FLWR_HOME=str(site.folder / "flower"),
        )
    wait_for(lambda: deployment.connected() == {site.name for site in deployment.sites}, "the stock nodes")


def _flwr_run(deployment: Deployment, app: str, config: str) -> str:
    home = str(deployment.server.folder / "kit/state/flower")
    return deployment.server.start("flwr", "flwr", "run", app, "--stream", "-c", config, FLWR_HOME=home).succeed(
        deployment.limit
    )


def _run_other_app(deployment: Deployment, exchanges: int) -> list[tuple[int, float]]:
    """For each exchange, how many sites ran it, and the seconds that it took."""
    (app := deployment.server.folder / "other").mkdir(exist_ok=True)
    (app / "other.py").write_text(OTHER_APP)
    (app / "pyproject.toml").write_text(OTHER_PROJECT)
    found = re.findall(r"answered by (\d+) in ([\d.]+)", _flwr_run(deployment, "other", f"exchanges={exchanges}"))
    return [(int(count), float(seconds)) for count, seconds in found]
