"""What runs a kit unattended, as it lies on this machine: systemd units, and a line for cron."""

import re
import shlex
import sys
from typing import Literal

from fedcarbon.common.errors import UserError
from fedcarbon.deployment.provisioning.kits import Kit, ServerKit
from fedcarbon.deployment.ticket import INCOMPLETE, LATEST

Part = Literal["service", "update", "timer", "cron"]
Every = Literal["day", "week", "month"]

# At 03:30, after the hour in which clocks change.
_CALENDAR = {"day": "*-*-* 03:30", "week": "Mon *-*-* 03:30", "month": "*-*-01 03:30"}
_CRON = {"day": "30 3 * * *", "week": "30 3 * * 1", "month": "30 3 1 * *"}

_SERVICE = """\
[Unit]
Description=fedcarbon {role}
Wants=network-online.target
After=network-online.target

[Service]
ExecStart={python} -P -m fedcarbon deploy {role} {setting}
Restart=on-failure
RestartSec=30
KillMode=mixed
{sandbox}{privileges}
[Install]
WantedBy=multi-user.target
"""
_UPDATE = """\
[Unit]
Description=fedcarbon update
After=fedcarbon.service

[Service]
Type=oneshot
ExecStart={python} -P -m fedcarbon deploy update {setting} run={latest}
# A failed update is resumed. One that finished without some sites is not made again.
Restart=on-failure
RestartSec=1h
SuccessExitStatus={incomplete}
{sandbox}"""
_TIMER = """\
[Unit]
Description=fedcarbon update, every {every}

[Timer]
OnCalendar={calendar}
Persistent=true

[Install]
WantedBy=timers.target
"""
# Downloaded data and models go where XDG_CACHE_HOME says, and only the kit can be written.
_SANDBOX = """\
User={user}
Environment={cache}
UMask=0077
NoNewPrivileges=yes
PrivateTmp=yes
PrivateDevices=yes
ProtectSystem=strict
ProtectHome=read-only
ReadWritePaths={folder}
"""


def text(kit: Kit, part: Part, every: Every) -> str:
    """A systemd unit or a cron line. Its commands run as the kit's owner, who alone can read the keys.

    Args:
        part: The kit's own service; or at a server the update's service, its timer, or a line for /etc/cron.d.
        every: How often the timer or cron starts an update.
    """
    if part != "service" and not isinstance(kit, ServerKit):
        raise UserError(f"part={part} schedules updates, which the server starts; use the server's kit")
    if not f"{kit.folder}{sys.executable}".isprintable():
        raise UserError(f"{str(kit.folder)!r} has characters that a unit cannot hold; move the kit to a plainer path")
    if part == "timer":
        return _TIMER.format(every=every, calendar=_CALENDAR[every])
    if part == "cron":
        command = [sys.executable, "-P", "-m", "fedcarbon", "deploy", "update", f"kit={kit.folder}", f"run={LATEST}"]
        words = shlex.join(command).replace("%", "\\%")  # cron ends the command at a bare %, and drops the backslash
        return f"{_CRON[every]} {_owner(kit)} {words}\n"
    cache = _quoted(f"XDG_CACHE_HOME={kit.state / 'cache'}")
    low_port = isinstance(kit, ServerKit) and kit.port < 1024
    return (_SERVICE if part == "service" else _UPDATE).format(
        role=kit.role,
        python=_quoted(sys.executable),
        setting=_quoted(f"kit={kit.folder}").replace("$", "$$"),  # only a command's arguments expand variables
        sandbox=_SANDBOX.format(user=_owner(kit), cache=cache, folder=_quoted(str(kit.folder))),
        privileges="AmbientCapabilities=CAP_NET_BIND_SERVICE\n" if low_port else "",
        latest=LATEST,
        incomplete=INCOMPLETE,
    )


def _owner(kit: Kit) -> str:
    try:
        name = kit.folder.owner()
    except KeyError:
        name = ""
    return name if re.fullmatch(r"[\w.@-]+", name) else str(kit.folder.stat().st_uid)


def _quoted(text: str) -> str:
    """The text as one word of a unit file, escaped as systemd.syntax(7) asks."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'
