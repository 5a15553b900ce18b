"""`fedcarbon run`, with Flower's own Ray simulation in place of our runtime: a baseline for time_runs.py.

Any actor may be handed any site, so a site's state goes through its folder, as in a deployment. This starts Ray, which
calls out unless it is run where there is no network.

Usage: python scripts/flower_simulation.py KEY=VALUE ...
"""

import pickle
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from fedcarbon import state  # isort: skip. It turns Flower's telemetry off, and so comes before Flower.
from flwr.serverapp import ServerApp
from flwr.simulation import run_simulation
from threadpoolctl import threadpool_limits

from fedcarbon.aggregation.messages import Describe, Prepare, Train
from fedcarbon.cli.main import main
from fedcarbon.client.app import client_app
from fedcarbon.client.participant import ParticipantState
from fedcarbon.server.app import server_app


@dataclass
class Visitor:
    path: Path

    def __post_init__(self):
        self.participant = pickle.loads(self.path.read_bytes())
        self.gate = self.participant.gate

    def handle(self, request, pending):
        saved = self.path.with_suffix(".state")
        with threadpool_limits(1):
            if not isinstance(request, Describe | Prepare):
                self.participant.restore(state.load(saved, ParticipantState))
            reply = self.participant.handle(request, pending)
        if not isinstance(request, Describe) and (pending.results or not isinstance(request, Train)):
            state.save(saved, self.participant.state)
        return reply


def simulate(plan, members, workers, progress):
    outcomes, server = [], ServerApp()

    @server.main()
    def once_all_have_joined(grid, context):
        while len([*grid.get_node_ids()]) < len(members):
            time.sleep(0.01)
        server_app(plan, progress, outcomes.append)(grid, context)

    with TemporaryDirectory() as folder:
        for number, member in enumerate(members):
            Path(folder, str(number)).write_bytes(pickle.dumps(member))
        sites = client_app(lambda _, context: Visitor(Path(folder, str(context.node_config["partition-id"]))))
        one_core = {"client_resources": {"num_cpus": 1, "num_gpus": 0}}
        run_simulation(server, sites, len(members), backend_config=one_core)
    return outcomes[0]


if __name__ == "__main__":
    with patch("fedcarbon.api.forecasting.simulate", simulate):
        sys.exit(main(["run", "workers=1", *sys.argv[1:]]))
