"""The settings of `kaya`."""

from dataclasses import dataclass, field

from fedcarbon.datasets.settings import DataSettings
from fedcarbon.job import Name, Names


@dataclass(frozen=True, kw_only=True)
class KayaSettings:
    """The settings of `kaya`. docs/drivers.md describes each."""

    data: DataSettings = field(default_factory=DataSettings)
    target: Name | None = None
    factors: Names = ()  # in the order of the identity, such as population, GDP, energy
    per: dict[Name, Name] | None = None  # columns already divided by an earlier one; by default as their names say
    start: int | None = None  # by default each site's first and last usable year
    end: int | None = None
    chained: bool = False  # whether to sum the effects from each year to the next
    output: str | None = None

    def __post_init__(self) -> None:
        if self.start is not None and self.end is not None and self.start >= self.end:
            raise ValueError(f"start={self.start} is not before end={self.end}; give the earlier year as start")
