"""A site's first words with its server. Flower's SuperNode would meet the same refusals without saying what to do."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
from flwr.common.constant import HEARTBEAT_DEFAULT_INTERVAL
from flwr.proto.fleet_pb2 import ActivateNodeRequest, DeactivateNodeRequest
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor

from fedcarbon.common.errors import UserError
from fedcarbon.deployment.provisioning import certificates, keys
from fedcarbon.deployment.provisioning.kits import SiteKit
from fedcarbon.deployment.server.proxy import VERSION_ROUTE
from fedcarbon.deployment.ticket import check_version

TIMEOUT = 5.0  # seconds


def check_server(kit: SiteKit) -> None:
    """Raises `UserError` for what will not mend itself, and `httpx.HTTPError` for what may."""
    try:
        answer = httpx.get(f"https://{kit.address}{VERSION_ROUTE}", verify=_trust(kit), timeout=TIMEOUT)
    except httpx.ConnectError as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, ssl.SSLCertVerificationError):
            cause = cause.__cause__ or cause.__context__
        if not isinstance(cause, ssl.SSLCertVerificationError):
            raise
        raise UserError(
            f"the certificate of {kit.address} does not pass against {kit.authority} ({cause.verify_message}); "
            "ask the server's operator for the right ca.crt, or to renew the certificate"
        ) from None
    check_version(answer.raise_for_status().text[:40])


def sign_in(kit: SiteKit) -> None:
    """Proves that the key is admitted, and leaves its place free for the SuperNode."""
    sign_out(kit)
    with _fleet(kit) as fleet:
        public = public_key_to_bytes(keys.private_key(kit.key).public_key())
        try:
            request = ActivateNodeRequest(public_key=public, heartbeat_interval=HEARTBEAT_DEFAULT_INTERVAL)
            node = fleet.ActivateNode(request)
        except httpx.HTTPStatusError as error:
            if error.response.status_code == httpx.codes.UNAUTHORIZED:
                raise UserError("the server finds this machine's clock wrong; synchronise both clocks") from None
            if error.response.is_client_error:
                raise UserError(
                    f"the server refuses {kit.key}: it is not registered, was revoked, or is in use on another "
                    "machine; ask the server's operator"
                ) from None
            raise
        _number(kit).write_text(str(node.node_id))
        fleet.DeactivateNode(DeactivateNodeRequest(node_id=node.node_id))


def sign_out(kit: SiteKit) -> None:
    """After a crash, SuperLink would take the node to be there for another minute, and refuse its successor."""
    if not _number(kit).exists():
        return
    with _fleet(kit) as fleet, suppress(ValueError):
        try:
            fleet.DeactivateNode(DeactivateNodeRequest(node_id=int(_number(kit).read_text())))
        except httpx.HTTPStatusError as error:
            if not error.response.is_client_error:  # which says only that there was nothing to undo
                raise
    _number(kit).unlink()


@contextmanager
def _fleet(kit: SiteKit) -> Iterator[FleetHttpClient]:
    key = keys.private_key(kit.key)
    signer = NodeAuthHttpInterceptor(key, key.public_key())
    with FleetHttpClient(f"https://{kit.address}", interceptors=[signer], verify=_trust(kit), timeout=TIMEOUT) as fleet:
        yield fleet


def _trust(kit: SiteKit) -> ssl.SSLContext:
    certificates.read(kit.authority)
    return ssl.create_default_context(cafile=kit.authority)


def _number(kit: SiteKit) -> Path:
    """SuperLink's number for the node, for as long as it may be signed in."""
    return kit.state / "node"
