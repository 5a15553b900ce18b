"""What tells a site which run a message belongs to."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from fedcarbon import __version__
from fedcarbon.common.errors import UserError

RUNS = "runs"  # in each kit, with a folder for each run
RunName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")]


@dataclass(frozen=True)
class Ticket:
    """A site makes folder names of these, so their patterns leave no room for a path."""

    name: RunName
    token: Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]  # the same when a run is resumed, and only then
    earlier: RunName | None = None  # the run that this one updates
    version: Annotated[str, Field(pattern=r"^[0-9A-Za-z.+!-]{1,40}$")] = __version__


def check_version(server: str) -> None:
    if server != __version__:
        raise UserError(f"this site runs fedcarbon {__version__} and the server {server}; install {server} at the site")
