"""The `data.*` settings. Nothing heavy is imported here, so a mistyped key is refused at once."""

import glob
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveInt

from fedcarbon.common.frequency import Frequency
from fedcarbon.common.validation import Listed, Moment
from fedcarbon.datasets.limits import DEFAULT_MEGABYTES

Moments = Annotated[tuple[Moment, ...], Listed]
Verdicts = dict[Annotated[str, BeforeValidator(str)], Moments] | Moments  # times or periods: by site, or for every site


@dataclass(frozen=True)
class DataSettings:
    """Where the data is and how to read it. docs/data.md describes each setting."""

    source: Literal["demo", "carbon_monitor", "frame"] = "demo"  # used only where there is no `path`
    path: str | None = None

    # Which column is what, needed only where the table is ambiguous.
    site: str | None = None
    time: str | None = None
    value: str | None = None
    part: str | None = None
    columns: Literal["sites", "parts"] | None = None  # what several value columns stand for
    past: tuple[str, ...] = ()
    future: tuple[str, ...] = ()
    where: dict[str, str | int | tuple[str | int, ...]] = field(default_factory=dict)
    without: dict[str, str | int | tuple[str | int, ...]] = field(default_factory=dict)  # rows to leave out

    # What the table does not say.
    timezone: str | None = None
    country: str | None = None
    peers: tuple[str, ...] = ()  # the federation's other sites, which help to tell whether names are countries
    unit: str | None = None
    frequency: Frequency | None = None  # taken where no site has enough times to show its own
    rename: dict[str, str] = field(default_factory=dict)
    year_starts: Annotated[int, Field(ge=1, le=12)] | None = None  # the first month of a fiscal year
    year_named: Literal["start", "end"] | None = None  # whether FY2019 starts or ends in 2019
    subtotals: Literal["drop", "keep"] = "drop"  # parts that are the sum of others
    absent_parts: Literal["gap", "zero"] = "gap"

    # What the values stand for, and which to believe. See `Rules` in series.py.
    quantity: Literal["amount", "rate", "reading"] | None = None  # by default, as the unit and the values suggest
    bounds: tuple[float | None, float | None] = (None, None)
    screen: bool = True
    trust: Verdicts = ()
    distrust: Verdicts = ()

    # How the file is written.
    sheet: str | None = None
    table: PositiveInt | None = None  # which to read, where a file or sheet has several, one below the other
    header: tuple[str, ...] = ()  # names for the columns, in place of the file's own
    encoding: str | None = None
    decimal: Literal["point", "comma"] | None = None
    empty: tuple[str | int | float, ...] = ()  # further spellings of "no value", such as -999
    dayfirst: bool | None = None
    time_format: str | None = None
    max_megabytes: int = DEFAULT_MEGABYTES

    # The demo.
    sites: int = 14
    days: int = 1827
    seed: int = 0

    # Carbon Monitor.
    dataset: Literal["global", "eu", "us", "china", "cities"] = "global"
    url: str = "https://datas.carbonmonitor.org/API/downloadFullDataset.php"
    cache: str | None = None  # by default, the user's cache folder

    def anchored(self) -> "DataSettings":
        """The same, with a path that means the same from any folder."""
        if not self.path:
            return self
        path, here = Path(self.path).expanduser(), str(Path.cwd())
        return replace(self, path=str((here if path.exists() else glob.escape(here)) / path))
