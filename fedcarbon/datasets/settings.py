"""The `data.*` settings. Nothing heavy is imported here, so a mistyped key is refused at once."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class DataSettings:
    source: Literal["demo", "carbon_monitor"] = "demo"  # used only where there is no `path`
    path: str | None = None
    site: str | None = None
    time: str | None = None
    value: str | None = None
    part: str | None = None
    timezone: str | None = None
    country: str | None = None
    past: tuple[str, ...] = ()
    future: tuple[str, ...] = ()
