"""What a projection starts from."""

from dataclasses import dataclass, replace

import pandas as pd

RECENT = 40  # the years that trends and models learn from; older ones tell of another economy
_ROUNDING = 0.02  # sectors that are this close to the total in every year add up to it


@dataclass(frozen=True, eq=False)
class History:
    """One site's drivers and emissions. The tables share an index of consecutive years, with NaN where unknown."""

    drivers: pd.DataFrame
    total: pd.Series
    sectors: pd.DataFrame
    time: str | None = None  # the name under which the model sees the year, if it does
    source: str = ""

    @property
    def emissions(self) -> pd.DataFrame:
        """The total, and then the sectors."""
        return self.total.to_frame().join(self.sectors)

    @property
    def table(self) -> pd.DataFrame:
        return self.drivers.join(self.emissions)

    @property
    def base(self) -> int:
        """The last year with a total."""
        return last_year(self.total)

    @property
    def known(self) -> dict[str, int]:
        """The year after which each driver is a scenario's to set."""
        return {str(name): max(self.base, last_year(values)) for name, values in self.drivers.items()}

    @property
    def adds_up(self) -> bool:
        gaps = (self.sectors.sum(axis=1, skipna=False) - self.total).abs() / self.sectors.abs().sum(axis=1)
        return not self.sectors.empty and bool(gaps.max() <= _ROUNDING)

    @property
    def learned(self) -> pd.DataFrame:
        """The drivers in the years that the total's model learns from."""
        return self.drivers.loc[self.whole(self.total)[-RECENT:]]

    def whole(self, emissions: pd.Series) -> pd.Index:
        """The years with these emissions and every driver."""
        return self.drivers[emissions.notna()].dropna().index

    def seen(self, drivers: pd.DataFrame) -> pd.DataFrame:
        """Whether each value is within the range that the model learns from."""
        return drivers.ge(self.learned.min()) & drivers.le(self.learned.max())

    def as_of(self, year: int) -> "History":
        """The history as it was known in `year`, without the sectors."""
        return replace(self, drivers=self.drivers.loc[:year], total=self.total.loc[:year], sectors=pd.DataFrame())

    def inputs(self, drivers: pd.DataFrame) -> pd.DataFrame:
        """Drivers by year, as the model takes them."""
        return drivers.assign(**{self.time: drivers.index.astype(float)}) if self.time else drivers


def last_year(values: pd.Series) -> int:
    return int(values.dropna().index[-1])
