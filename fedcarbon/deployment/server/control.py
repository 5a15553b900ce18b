"""The operator's side of SuperLink: its Control API, and the relay's routes for the ServerApp."""

import hashlib
import os
import ssl
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import httpx
from flwr.app import Message
from flwr.common.serde import message_from_proto, message_to_proto, user_config_to_proto
from flwr.proto import control_pb2, runtime_pb2
from flwr.proto.fab_pb2 import Fab
from flwr.proto.node_pb2 import NodeInfo
from flwr.proto.run_pb2 import Run
from flwr.supercore.control import ControlHttpClient
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.supercore.task_identity import TaskIdentity

from fedcarbon.common.errors import UserError
from fedcarbon.deployment import LOOPBACK, NO_PROXY
from fedcarbon.deployment.provisioning.keys import public_key
from fedcarbon.deployment.provisioning.kits import ServerKit, endpoint

APP = Path(__file__).parents[1] / "app"
PUSH_ROUTE, PULL_ROUTE = "/fedcarbon/push", "/fedcarbon/pull"
TIMEOUT = 120.0  # seconds; a busy SuperLink is not a lost one


class Unreachable(UserError):
    """SuperLink does not answer."""


class Control(ControlHttpClient):
    """A client of the server's own SuperLink."""

    def nodes(self) -> list[NodeInfo]:
        """The nodes that are admitted, whether or not they are connected."""
        listed = self.ListNodes(control_pb2.ListNodesRequest()).nodes_info
        return [node for node in listed if node.status != "unregistered"]

    def register(self, sites: Mapping[str, str]) -> None:
        """Makes the kit's sites the only ones that SuperLink admits."""
        wanted = {public_key_to_bytes(public_key(key)): name for name, key in sites.items()}
        for node in self.nodes():
            if wanted.pop(node.public_key, None) is None:
                self.UnregisterNode(control_pb2.UnregisterNodeRequest(node_id=node.node_id))
        for key, name in wanted.items():
            self.RegisterNode(control_pb2.RegisterNodeRequest(public_key=key, name=name))

    def start(self, config: Mapping[str, str | float]) -> int:
        """Starts a run of the fedcarbon app with this run config, and returns Flower's number for it."""
        from flwr.cli.build import build_fab_from_files

        bundle, _ = build_fab_from_files({"pyproject.toml": APP / "pyproject.toml"})
        fab = Fab(hash_str=hashlib.sha256(bundle).hexdigest(), content=bundle)
        request = control_pb2.StartRunRequest(fab=fab, override_config=user_config_to_proto(dict(config)))
        return self.StartRun(request).run_id

    def run(self, number: int) -> Run:
        return self.ListRuns(control_pb2.ListRunsRequest(run_id=number)).run_dict[number]

    def active(self) -> Run | None:
        """The run that is going on, if one is."""
        runs = self.ListRuns(control_pb2.ListRunsRequest()).run_dict.values()
        return next((run for run in runs if run.status.status != "finished"), None)

    def stop(self, number: int) -> None:
        self.StopRun(control_pb2.StopRunRequest(run_id=number))

    def push_messages(self, messages: Iterable[Message]) -> Iterable[str]:
        """As `Grid.push_messages`, in one request."""
        request = runtime_pb2.PushAppMessagesRequest(messages_list=map(message_to_proto, messages))
        kind = runtime_pb2.PushAppMessagesResponse
        return self._unary_unary(path=PUSH_ROUTE, rpc_method="", request=request, response_type=kind).message_ids

    def pull_messages(self, message_ids: Iterable[str]) -> Iterable[Message]:
        """As `Grid.pull_messages`, but it waits a moment for all the replies, and never for the rest of one."""
        request, kind = runtime_pb2.PullAppMessagesRequest(message_ids=message_ids), runtime_pb2.PullAppMessagesResponse
        path = f"{PULL_ROUTE}?run={TaskIdentity.run_id}"
        response = self._unary_unary(path=path, rpc_method="", request=request, response_type=kind)
        return [message_from_proto(reply) for reply in response.messages_list]


def port_file(kit: ServerKit) -> Path:
    return kit.state / "superlink-port"


@contextmanager
def connected(kit: ServerKit) -> Iterator[Control]:
    """A client of the kit's running server. Raises `Unreachable` if that is not running, or is lost meanwhile."""
    try:
        port = int(port_file(kit).read_text()) if kit.running else None
    except (FileNotFoundError, ValueError):
        port = None
    if port is None:
        raise Unreachable(f"the server is not running; start it with `fedcarbon deploy server kit={kit.folder}`")
    os.environ.update(NO_PROXY)  # Flower's client takes its proxies from the environment alone
    trust = ssl.create_default_context(cafile=kit.authority)
    try:
        with Control(f"https://{endpoint(LOOPBACK, port)}", verify=trust, timeout=TIMEOUT) as control:
            yield control
    except httpx.HTTPError as error:
        if isinstance(error, httpx.HTTPStatusError) and error.response.status_code == httpx.codes.FORBIDDEN:
            raise UserError("the server runs as another user; run this as that user, with sudo -u") from None
        reason = str(error).partition("\n")[0]
        if "CERTIFICATE_VERIFY_FAILED" in reason:
            raise Unreachable(
                "the server still has a certificate that has been replaced or has expired; restart it"
            ) from None
        raise Unreachable(f"lost the server ({reason}); once it is running, repeat the command") from error
