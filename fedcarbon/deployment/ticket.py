"""What tells a site which run a message belongs to."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from fedcarbon.deployment.protocol import PROTOCOL

RUNS = "runs"  # in each kit, with a folder for each run
LATEST = "latest"  # stands for the run that finished last
KEEP = 12  # automatically named updates in a kit, by default
INCOMPLETE = 3  # the exit status of a run that finished without a forecast at some site
RunName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")]
Token = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]


@dataclass(frozen=True)
class Ticket:
    """Names the run in every message. A site makes folder names of it, so the patterns leave no room for a path.

    Attributes:
        token: Random, and the same only when the run is resumed.
        earlier: The run that this one updates.
        origin: The token of the run with which this chain of updates began, if this one is an update.
        goes_back: Whether `earlier` is older than the server's latest run.
        sites: The names of all the federation's sites.
    """

    name: RunName
    token: Token
    earlier: RunName | None = None
    origin: Token | None = None
    goes_back: bool = False
    sites: tuple[str, ...] = ()
    protocol: int = PROTOCOL
