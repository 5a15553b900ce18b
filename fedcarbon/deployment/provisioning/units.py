"""A systemd unit for a kit, as it lies on this machine."""

import re
import sys

from fedcarbon.common.errors import UserError
from fedcarbon.deployment.provisioning.kits import Kit

_UNIT = """\
[Unit]
Description=fedcarbon {role}
Wants=network-online.target
After=network-online.target

[Service]
User={user}
ExecStart={python} -P -m fedcarbon deploy {role} {setting}
Restart=on-failure
RestartSec=30
KillMode=mixed
UMask=0077
NoNewPrivileges=yes
PrivateTmp=yes
PrivateDevices=yes
ProtectSystem=strict
ProtectHome=read-only
ReadWritePaths={folder}
{privileges}
[Install]
WantedBy=multi-user.target
"""


def unit(kit: Kit) -> str:
    """The service runs as the kit's owner, who alone can read its keys."""
    user = kit.folder.owner()
    if not re.fullmatch(r"[\w.@-]+", user):
        user = str(kit.folder.stat().st_uid)
    low_port = kit.role == "server" and kit.port < 1024
    return _UNIT.format(
        role=kit.role,
        user=user,
        python=_quoted(sys.executable),
        setting=_quoted(f"kit={kit.folder}").replace("$", "$$"),  # only a command's arguments expand variables
        folder=_quoted(str(kit.folder)),
        privileges="AmbientCapabilities=CAP_NET_BIND_SERVICE\n" * low_port,
    )


def _quoted(text: str) -> str:
    """One word, by systemd.syntax(7), without specifiers."""
    if not text.isprintable():
        raise UserError(f"{text!r} has characters that a unit cannot hold; move the kit to a plainer path")
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'
