"""The nginx in front of SuperLink.

SuperLink serves sites and operators on one port. So it listens on loopback, and this passes on the sites' routes alone.
"""

import os
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

from fedcarbon.common.errors import UserError
from fedcarbon.deployment import LOOPBACK
from fedcarbon.deployment.processes import GRACE, POLL
from fedcarbon.deployment.protocol import EXCHANGE_ROUTE, GREETING, GREETING_ROUTE
from fedcarbon.deployment.provisioning.certificates import LOCAL_NAME, key_of
from fedcarbon.deployment.provisioning.kits import ServerKit, endpoint

# Flower's Fleet API, less the two routes by which a node would register or unregister itself.
_FLEET = (
    "activate-node",
    "deactivate-node",
    "send-node-heartbeat",
    "pull-messages",
    "push-messages",
    "get-run",
    "get-fab",
    "push-object",
    "pull-object",
    "confirm-message-received",
)
SITE_ROUTES = (*(f"/v1/fleet/{route}" for route in _FLEET), EXCHANGE_ROUTE)

_NOBODY = 65534
_AS_ROOT = "user root root;\nmaster_process off;\n"  # or nginx, as root, would try to start workers as nobody

# Paths are relative to the kit's state folder, so no text of a user's gets in but an IP address and a port.
_CONFIGURATION = """\
daemon off;
{user}pid nginx.pid;
error_log stderr error;
events {{ worker_connections 1024; }}
http {{
    access_log off;
    server_tokens off;
    # Nothing is spooled to disk, but nginx insists on making these folders.
    proxy_request_buffering off;
    proxy_buffering off;
{spools}
    upstream superlink {{ server {link}; keepalive 128; keepalive_timeout 30s; }}
    server {{
        listen {listen} ssl{dual};
        ssl_protocols TLSv1.3;
        ssl_certificate ../{certificate};
        ssl_certificate_key ../{key};
        proxy_http_version 1.1;
        proxy_set_header Connection "";
        proxy_set_header X-Real-IP $remote_addr;
        proxy_ssl_protocols TLSv1.2 TLSv1.3;
        proxy_ssl_verify on;
        proxy_ssl_name {name};
        proxy_ssl_trusted_certificate ../{authority};
        location / {{ return 404; }}
        location = {greeting_route} {{ return 200 "{greeting}"; }}
        # With a path in proxy_pass, SuperLink sees that path and not the client's spelling of it.
{routes}
    }}
}}
"""
_ROUTE = """\
        location = {path} {{
            limit_except POST {{ deny all; }}
            client_max_body_size {limit};
            proxy_pass https://superlink{path};
        }}"""
# Flower cuts arrays into pieces of 5 MiB. A whole reply can be larger, and is read only once its signature is checked.
_PIECE, _WHOLE = "16m", "2g"


def executable() -> str:
    path = os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin", "/usr/local/sbin"])
    if not (found := shutil.which("nginx", path=path)):
        raise UserError("the server needs nginx; install it, with `apt install nginx` or the like")
    return found


def command(kit: ServerKit, link_port: int) -> list[str]:
    """Writes the configuration, and returns the command that runs nginx with it."""
    (kit.state / "nginx.conf").write_text(configuration(kit, link_port), "utf-8")
    arguments = [executable(), "-e", "stderr", "-p", f"{kit.state}/", "-c", "nginx.conf"]
    trial = subprocess.run([*arguments, "-t", "-q"], capture_output=True, text=True)
    if trial.returncode:
        reason = trial.stderr.partition("\n")[0]
        raise UserError(f"nginx cannot start ({reason}); {_advice(kit, reason)}")
    return arguments


def _advice(kit: ServerKit, reason: str) -> str:
    if "invalid option" in reason or "unknown directive" in reason:
        return "install version 1.19.5 or later, with its SSL module"
    if "certificate" in reason or "SSL_" in reason:
        return f"make a new certificate with `fedcarbon deploy renew kit={kit.folder}`"
    return f"its configuration is {kit.state / 'nginx.conf'}"


def configuration(kit: ServerKit, link_port: int) -> str:
    spools = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    return _CONFIGURATION.format(
        user=_AS_ROOT if _lacks_nobody() else "",
        spools="\n".join(f"    {spool}_temp_path spool;" for spool in spools),
        link=endpoint(LOOPBACK, link_port),
        listen=endpoint(interface(kit), kit.port),
        dual=" ipv6only=off" if interface(kit) == "::" else "",
        certificate=kit.certificate.name,
        key=key_of(kit.certificate).name,
        authority=kit.authority.name,
        name=LOCAL_NAME,
        greeting_route=GREETING_ROUTE,
        greeting=GREETING,
        routes="\n".join(
            _ROUTE.format(path=path, limit=_WHOLE if path == EXCHANGE_ROUTE else _PIECE) for path in SITE_ROUTES
        ),
    )


def _lacks_nobody() -> bool:
    """Whether this is root in a user namespace that lacks the user nobody, as `unshare --map-root-user` makes."""
    ranges = Path("/proc/self/uid_map").read_text().splitlines()
    return os.geteuid() == 0 and sum(int(line.split()[2]) for line in ranges) <= _NOBODY


def interface(kit: ServerKit) -> str:
    """The address to listen on: the kit's `listen`, or loopback if its host is that, or else all addresses."""
    if kit.listen:
        return kit.listen
    if kit.host == LOCAL_NAME:
        return LOOPBACK
    with suppress(ValueError):
        if ip_address(kit.host).is_loopback:
            return kit.host
    return "::" if ":" in kit.host else "0.0.0.0"


def check_port(kit: ServerKit, wait: float = GRACE) -> None:
    """Raises `UserError` unless the port is free within `wait` seconds, as a killed server's soon is."""
    address, end = interface(kit), time.monotonic() + wait
    while True:
        try:
            family = socket.AF_INET6 if ":" in address else socket.AF_INET
            return socket.create_server((address, kit.port), family=family).close()
        except OSError as error:
            if time.monotonic() >= end:
                raise UserError(
                    f"cannot listen on {endpoint(address, kit.port)} ({os.strerror(error.errno or 0)}); "
                    f"free it, or change port or listen in {kit.folder / 'kit.yaml'}"
                ) from None
            time.sleep(POLL)
