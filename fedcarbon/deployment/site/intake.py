"""A site's data, read once at the start of a run and kept in the form that loads fastest."""

from dataclasses import dataclass, replace
from pathlib import Path

from fedcarbon import state
from fedcarbon.client.site import SavedSite
from fedcarbon.common.errors import UserError, choices
from fedcarbon.datasets.series import Panel
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.datasets.stored import StoredSeries


@dataclass(frozen=True)
class Intake:
    data: DataSettings
    series: StoredSeries  # on top of the earlier run's history, if there is one
    source: str
    synthetic: bool
    citation: str | None
    notes: tuple[str, ...]
    saved: dict[str, SavedSite]  # the site's part of the earlier run, if it has one

    @classmethod
    def read(cls, name: str, data: DataSettings, earlier: Path | None) -> "Intake":
        from fedcarbon.api.saved import SHARED, resume
        from fedcarbon.server.forecasting import SharedModel

        shared = state.load(earlier / SHARED, SharedModel) if earlier and earlier.exists() else None
        data, panel = own_panel(name, replace(data, frequency=shared.task.frequency) if shared else data)
        saved: dict[str, SavedSite] = {}
        if earlier and shared:
            continuation = resume(earlier, shared, panel, data, keep_absent=False)
            panel, saved = continuation.panel, continuation.sites
        elif earlier:
            panel = replace(panel, notes=(*panel.notes, f"this site has no run {earlier.name}, so it joined as new"))
        series = StoredSeries.of(panel.sites[0])
        return cls(data, series, panel.source, panel.synthetic, panel.citation, panel.notes, saved)

    def panel(self) -> Panel:
        return Panel((self.series.series(),), self.source, self.synthetic, self.citation, self.notes)


def own_panel(name: str, data: DataSettings) -> tuple[DataSettings, Panel]:
    """The data's only site, or the one called `name`; and settings that give it that name when it is read again."""
    from fedcarbon.datasets.countries import identity
    from fedcarbon.datasets.load import load

    panel = load(data)
    own = [site for site in panel.sites if len(panel.sites) == 1 or identity(site.name) == identity(name)]
    if not own:
        names = [site.name for site in panel.sites]
        raise UserError(f"the data holds several sites, none called {name!r}; use data.rename ({choices(name, names)})")
    if (series := own[0]).name != name:
        spellings = [old for old, new in data.rename.items() if new == series.name] or [series.name]
        data = replace(data, rename=data.rename | dict.fromkeys(spellings, name), country=series.country)
    return data, replace(panel, sites=(replace(series, name=name),))
