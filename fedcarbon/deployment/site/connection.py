"""A site's connection to its server: checking it, signing in and out, and exchanging messages."""

import logging
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
from flwr.app import Message
from flwr.common.constant import HEARTBEAT_DEFAULT_INTERVAL
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.proto.fleet_pb2 import ActivateNodeRequest, DeactivateNodeRequest, PullMessagesResponse, PushMessagesRequest
from flwr.proto.heartbeat_pb2 import SendNodeHeartbeatRequest
from flwr.proto.node_pb2 import Node
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor

from fedcarbon.common.errors import UserError
from fedcarbon.deployment.protocol import EXCHANGE_ROUTE, GREETING_ROUTE, LONG_POLL, check_greeting
from fedcarbon.deployment.provisioning import certificates, keys
from fedcarbon.deployment.provisioning.kits import SiteKit

TIMEOUT = 10.0  # seconds without a byte from the server
LONGEST_PAUSE = 10.0  # seconds between attempts to reach a server that stays away
REFUSED = 2  # the site's exit status after a refusal that starting again would only meet again

log = logging.getLogger(__name__)


class Connection(FleetHttpClient):
    """A client of the Fleet API that signs with the site's key.

    Its methods raise `UserError` for what will not mend itself, and `httpx.HTTPError` for what may.
    """

    def __init__(self, kit: SiteKit) -> None:
        key = keys.private_key(kit.key)
        certificates.read(kit.authority)
        trust, signer = ssl.create_default_context(cafile=kit.authority), NodeAuthHttpInterceptor(key, key.public_key())
        try:
            super().__init__(f"https://{kit.address}", interceptors=[signer], verify=trust, timeout=TIMEOUT)
        except ValueError:  # its text would show the proxy's password
            raise UserError(
                "a proxy variable, such as ALL_PROXY, is not http://, https:// or socks5://; change it"
            ) from None
        self._kit, self._public_key, self._node = kit, public_key_to_bytes(key.public_key()), 0
        self._outage = 0.0  # the last pause, while the server is away

    def check_server(self) -> None:
        """Checks the server's certificate and protocol."""
        try:
            answer = self._client.get(self._base_url + GREETING_ROUTE)
        except httpx.ConnectError as error:
            cause: BaseException | None = error
            while cause and not isinstance(cause, ssl.SSLCertVerificationError):
                cause = cause.__cause__ or cause.__context__
            if not isinstance(cause, ssl.SSLCertVerificationError):
                raise
            raise UserError(
                f"the certificate of {self._kit.address} does not pass against {self._kit.authority} "
                f"({cause.verify_message}); ask the server's operator for the right ca.crt, or to renew the certificate"
            ) from None
        check_greeting(answer.raise_for_status().text)

    def sign_in(self) -> None:
        """Tells the server that the site is there, in the place of any earlier process of this kit."""
        self.sign_out()
        request = ActivateNodeRequest(public_key=self._public_key, heartbeat_interval=HEARTBEAT_DEFAULT_INTERVAL)
        try:
            self._node = self.ActivateNode(request).node_id
        except httpx.HTTPStatusError as error:
            if error.response.status_code == httpx.codes.UNAUTHORIZED:
                raise UserError("the server finds this machine's clock wrong; synchronise both clocks") from None
            if error.response.is_client_error:
                raise UserError(
                    f"the server refuses {self._kit.key}: it is not registered, was revoked, or is in use on another "
                    "machine; ask the server's operator"
                ) from None
            raise
        self._outage = 0
        with suppress(OSError):  # a full disk must not keep the site from saying that its disk is full
            self._node_file.symlink_to(str(self._node))

    def sign_out(self) -> None:
        """Tells the server that this kit's node has gone, even if an earlier process signed it in.

        After a crash, SuperLink would take the node to be there for another minute, and refuse its successor.
        """
        node = int(str(self._node_file.readlink())) if self._node_file.is_symlink() else self._node
        try:
            if node:
                self.DeactivateNode(DeactivateNodeRequest(node_id=node))
        except httpx.HTTPStatusError as error:
            if not error.response.is_client_error:  # which says only that there was nothing to undo
                raise
        self._node_file.unlink(missing_ok=True)

    def exchange(self, reply: Message | None) -> Message | None:
        """Sends the `reply` to the last message, and returns the next one, or `None` after `LONG_POLL` seconds."""
        response = self._unary_unary(
            path=f"{EXCHANGE_ROUTE}?node={self._node}",
            rpc_method="",
            request=PushMessagesRequest(messages_list=[message_to_proto(reply)] if reply else []),
            response_type=PullMessagesResponse,
            timeout=LONG_POLL + TIMEOUT,
        )
        if self._outage:
            log.info("The server answers again")
        self._outage = 0
        return next(map(message_from_proto, response.messages_list), None)

    def heartbeat(self) -> bool:
        """Tells the server that the site is still there, as each exchange also does. Returns whether it was told."""
        request = SendNodeHeartbeatRequest(node=Node(node_id=self._node), heartbeat_interval=HEARTBEAT_DEFAULT_INTERVAL)
        try:
            return self.SendNodeHeartbeat(request).success
        except httpx.HTTPError:
            return False

    @contextmanager
    def outlasting_outages(self) -> Iterator[None]:
        """Ends the block quietly if the server cannot be reached, after a pause that grows while it stays away."""
        try:
            yield
        except httpx.HTTPError as error:
            if not self._outage:
                log.warning("Waiting for the server at %s (%s)", self._kit.address, reason_of(error))
            self._outage = min(LONGEST_PAUSE, self._outage * 1.5 or 0.5)
            time.sleep(self._outage)

    @property
    def _node_file(self) -> Path:
        """A link whose target is the node's number while it may be signed in. Unlike a file, it fits on a full disk."""
        return self._kit.state / "node"


def reason_of(error: httpx.HTTPError) -> str:
    """A few words on why a request failed."""
    if not isinstance(error, httpx.HTTPStatusError):
        return str(error) or "no answer"
    if error.response.status_code == httpx.codes.UNAUTHORIZED:
        return "it no longer knows this site, as after a restart"
    return f"it answers {error.response.status_code} {error.response.reason_phrase}"
