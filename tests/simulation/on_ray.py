"""Runs that start Ray. test_ray.py calls this as a script, in a network namespace that has nothing but loopback."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import fedcarbon
from fedcarbon.simulation import workers
from fedcarbon.strategies.fedavg import FedAvg

HEAD = "127.0.0.2:6379"
ROLES = {
    "head": "--node-ip-address=127.0.0.2 --head --port=6379 --include-dashboard=false",
    "other": f"--node-ip-address=127.0.0.3 --address={HEAD} --min-worker-port=21000 --max-worker-port=22000",
}


def net(window, horizon):
    from torch import nn

    return nn.Sequential(nn.Linear(window, 4), nn.Dropout(), nn.Linear(4, horizon))


class Halved(FedAvg):
    """Like `net`, it lives in `__main__`, where no worker could import it."""

    def train(self, broadcast, memory, trainer):
        trained = trainer.train(broadcast["weights"])
        return trained.update(delta=(trained.weights - broadcast["weights"]) / 2), memory


def own(settings, folder):
    listening = set()

    def look(activity, done):
        if activity == "backtest":
            sockets = subprocess.check_output(["ss", "-Hltun"], text=True)
            listening.update(line.split()[4].rpartition(":")[0] for line in sockets.splitlines())

    before = dict(os.environ)
    fedcarbon.run(**settings, runtime="ray", output=folder / "own", progress=look)
    changed = [key for key, value in before.items() if os.environ.get(key) != value]
    return {"listening": sorted(listening), "changed": changed}


def cluster(settings, folder):
    """Two nodes, from which the run's folder is hidden. One worker is killed, and later a whole node."""
    import ray

    crew, start, places = [], workers.started, []

    @contextmanager
    def started(machines, preload):
        with start(machines, preload) as begun:
            crew[:] = begun
            yield begun

    def where(worker):
        return ray.get(worker.tenant.__ray_call__.remote(lambda _: (os.getpid(), os.environ["NODE"])))

    def lose_node():
        nodes["other"].terminate()
        nodes["other"].wait()

    def kill_worker():
        places.extend(map(where, crew))
        os.kill(places[0][0], 9)

    troubles = {"backtest fit: round 1": kill_worker, "final fit: features": lose_node}
    workers.started = started
    (folder / "runs").mkdir()
    with ExitStack() as stack:
        nodes = {}
        for name, role in ROLES.items():
            script = f'mount -t tmpfs none "$0" && exec "$1" -m ray.scripts.scripts start --block --num-cpus=1 {role}'
            variables = os.environ | {"NODE": name, "TMPDIR": tempfile.mkdtemp(dir=folder)}
            command = ["unshare", "-m", "sh", "-c", script, folder / "runs", sys.executable]
            nodes[name] = node = stack.enter_context(subprocess.Popen(command, env=variables, stdout=subprocess.PIPE))
            stack.callback(node.terminate)
            next(line for line in node.stdout if b"--block" in line)
        with ray.init(HEAD):
            while ray.available_resources().get("CPU", 0) < len(nodes):
                time.sleep(0.1)
        run = fedcarbon.run(
            **settings,
            runtime={"name": "ray", "address": HEAD},
            output=folder / "runs" / "cluster",
            progress=lambda activity, _: troubles.pop(activity, bool)(),
        )
        own = {"model": fedcarbon.TorchModel(net), "strategy": Halved(), "validation": {"share": 0}, "workers": 1}
        there, here = (
            fedcarbon.run(**settings | own, runtime=runtime, output=folder / "runs" / runtime["name"]).forecast
            for runtime in ({"name": "ray", "address": HEAD}, {"name": "local"})
        )
        alive = nodes["head"].poll() is None
    return {
        "nodes": sorted(node for _, node in places),
        "untried": [*troubles],
        "alive": alive,
        "objects agree": there.equals(here),
        "notes": run.info["notes"],
    }


if __name__ == "__main__":
    folder = Path(sys.argv[3])
    (folder / "found.json").write_text(json.dumps(globals()[sys.argv[1]](json.loads(sys.argv[2]), folder)))
