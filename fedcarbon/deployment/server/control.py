"""SuperLink's Control API, which only the server's own machine can reach."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import httpx
from flwr.cli.build import build_fab_from_files
from flwr.common.serde import user_config_to_proto
from flwr.proto import control_pb2
from flwr.proto.fab_pb2 import Fab
from flwr.proto.node_pb2 import NodeInfo
from flwr.proto.run_pb2 import Run
from flwr.supercore.control import ControlHttpClient
from flwr.supercore.primitives.asymmetric import public_key_to_bytes

from fedcarbon.common.errors import UserError
from fedcarbon.deployment import LOOPBACK
from fedcarbon.deployment.provisioning.keys import public_key
from fedcarbon.deployment.provisioning.kits import ServerKit, endpoint

APP = Path(__file__).parents[1] / "app"


class Unreachable(UserError):
    """SuperLink does not answer."""


class Control:
    def __init__(self, client: ControlHttpClient) -> None:
        self._client = client

    def nodes(self) -> list[NodeInfo]:
        listed = self._client.ListNodes(control_pb2.ListNodesRequest()).nodes_info
        return [node for node in listed if node.status != "unregistered"]

    def register(self, sites: Mapping[str, str]) -> None:
        """Makes the kit's sites the only ones that SuperLink admits."""
        wanted = {public_key_to_bytes(public_key(key)): name for name, key in sites.items()}
        for node in self.nodes():
            if wanted.pop(node.public_key, None) is None:
                self._client.UnregisterNode(control_pb2.UnregisterNodeRequest(node_id=node.node_id))
        for key, name in wanted.items():
            self._client.RegisterNode(control_pb2.RegisterNodeRequest(public_key=key, name=name))

    def start(self, config: Mapping[str, str | float]) -> int:
        bundle, _ = build_fab_from_files({"pyproject.toml": APP / "pyproject.toml"})
        fab = Fab(hash_str=hashlib.sha256(bundle).hexdigest(), content=bundle)
        request = control_pb2.StartRunRequest(fab=fab, override_config=user_config_to_proto(dict(config)))
        return self._client.StartRun(request).run_id

    def run(self, number: int) -> Run:
        return self._client.ListRuns(control_pb2.ListRunsRequest(run_id=number)).run_dict[number]

    def active(self) -> Run | None:
        runs = self._client.ListRuns(control_pb2.ListRunsRequest()).run_dict.values()
        return next((run for run in runs if run.status.status != "finished"), None)

    def stop(self, number: int) -> None:
        self._client.StopRun(control_pb2.StopRunRequest(run_id=number))


def port_file(kit: ServerKit) -> Path:
    return kit.state / "superlink-port"


@contextmanager
def connected(kit: ServerKit) -> Iterator[Control]:
    try:
        port = int(port_file(kit).read_text()) if kit.running else None
    except (FileNotFoundError, ValueError):
        port = None
    if port is None:
        raise Unreachable(f"the server is not running; start it with `fedcarbon deploy server kit={kit.folder}`")
    try:
        address, authority = endpoint(LOOPBACK, port), kit.authority.read_bytes()
        with ControlHttpClient.from_server_address(address, False, authority, []) as client:
            yield Control(client)
    except httpx.HTTPError as error:
        raise Unreachable(f"lost the server ({error}); once it is running, repeat the command") from error
