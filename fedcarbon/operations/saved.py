"""A saved run, opened to go on from it with newer data."""

from dataclasses import dataclass, replace
from pathlib import Path

from fedcarbon import state
from fedcarbon.client.site import SavedSite, SiteFiles
from fedcarbon.datasets.countries import identity
from fedcarbon.datasets.series import Panel, SiteSeries
from fedcarbon.datasets.stored import StoredSeries, extend
from fedcarbon.datasets.wording import listed
from fedcarbon.errors import UserError
from fedcarbon.server.stages import SharedModel

SHARED = Path("model") / "shared.safetensors"


@dataclass(frozen=True)
class Continuation:
    shared: SharedModel
    panel: Panel  # the new data, on top of the saved histories
    sites: dict[str, SavedSite]  # by today's name; each holds the name that it was saved under


def resume(folder: Path, new: Panel, keep_absent: bool) -> Continuation:
    """Sites of the saved run that the new data lacks are kept as they were, or else left out."""
    shared = state.load(folder / SHARED, SharedModel)
    if (frequency := new.sites[0].frequency) != shared.task.frequency and len(new.sites[0].values) > 1:
        raise UserError(f"the run is for {shared.task.frequency} data, and this is {frequency}; start a new run")
    old = {site.name: site for site in (state.load(path, SavedSite) for path in sorted(folder.glob("model/sites/*")))}
    names = {site.name for site in new.sites}
    unmatched = {identity(name): name for name in old if name not in names}
    series: list[SiteSeries] = []
    saved, notes = {}, list(new.notes)
    for site in new.sites:
        name = site.name if site.name in old else unmatched.pop(identity(site.name), None)
        if name is not None:
            saved[site.name] = old.pop(name)
            history = _history(folder, name)
            notes += _differences(history, site) if history else []
            site = extend(history, site) if history else site
        series.append(site)
    if old:
        notes.append(f"{listed(old)}: not in the new data, so {'kept as saved' if keep_absent else 'not forecast'}")
    for name in old if keep_absent else ():
        if history := _history(folder, name):
            saved[name] = old[name]
            series.append(history)
    sites = tuple(sorted(series, key=lambda site: site.name))
    return Continuation(shared, replace(new, sites=sites, notes=tuple(notes)), saved)


def _history(folder: Path, name: str) -> SiteSeries | None:
    """`None` where the model was passed on without the sites' data."""
    path = SiteFiles(folder, name).history
    return state.load(path, StoredSeries).series() if path.exists() else None


def _differences(old: SiteSeries, new: SiteSeries) -> list[str]:
    if not old.parts.columns.equals(new.parts.columns) and (lost := sorted({*old.parts} - {*new.parts})):
        raise UserError(f"{new.name} no longer has the part {lost[0]!r}; bring the same parts, or start a new run")
    notes = [f"{new.name}: taken to be the saved site {old.name}"] if old.name != new.name else []
    if new.values.index[-1].timestamp() < old.values.index[-1].timestamp():
        notes.append(f"{new.name}: the new data ends before the saved data, whose later values were kept")
    return notes
