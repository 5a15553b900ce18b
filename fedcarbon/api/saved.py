"""A saved run, opened to go on from it with newer data."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from fedcarbon import state
from fedcarbon.client.site import SavedSite, SiteFiles
from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import listed
from fedcarbon.datasets.countries import identity
from fedcarbon.datasets.extension import extend
from fedcarbon.datasets.series import Panel, SiteSeries
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.datasets.stored import StoredSeries
from fedcarbon.evaluation.intervals import Errors
from fedcarbon.server.forecasting import SharedModel

T = TypeVar("T")
SHARED = Path("model") / "shared.safetensors"


@dataclass(frozen=True)
class Continuation:
    shared: SharedModel
    panel: Panel  # the new data, on top of the saved histories
    sites: dict[str, SavedSite]  # by today's name; each holds the name that it was saved under


def resume(folder: Path, shared: SharedModel, new: Panel, data: DataSettings, keep_absent: bool) -> Continuation:
    """Sites of the saved run that the new data lacks are kept as they were, or else left out."""
    if (frequency := new.sites[0].frequency) != shared.task.frequency:
        raise UserError(f"the run is for {shared.task.frequency} data, and this is {frequency}; start a new run")
    # A model may have been passed on without its site's data, and a site may have had too little for a model.
    models = saved_models(folder)
    histories = saved_histories(folder)
    old = sorted({*models, *histories})
    sites = new.sites
    if len(old) == len(sites) == 1 and Path(new.source).name.startswith(f"{sites[0].name}."):
        sites = (replace(sites[0], name=old[0]),)  # it was only named after its file
    names = {site.name for site in sites}
    absent = [name for name in old if name not in names]
    unmatched = {identity(name): name for name in absent}
    series, saved, notes = [], {}, list(new.notes)
    for site in sites:
        name = site.name if site.name in models or site.name in histories else unmatched.pop(identity(site.name), "")
        absent = [other for other in absent if other != name] if name != site.name else absent
        if name in models:
            saved[site.name] = models[name]
        if name in histories:
            notes += _differences(histories[name], site)
            site = extend(_as_set(histories[name], data.quantity), site, data.absent_parts == "zero", notes)
        series.append(site)
    kept = [name for name in absent if keep_absent and name in histories]
    for group, fate in ((kept, "kept as saved"), ([name for name in absent if name not in kept], "not forecast")):
        notes += [f"{listed(group)}: not in the new data, so {fate}"] if group else []
    saved |= {name: models[name] for name in kept if name in models}
    series = sorted([*series, *(histories[name] for name in kept)], key=lambda site: site.name)
    return Continuation(shared, replace(new, sites=tuple(series), notes=tuple(notes)), saved)


def saved_models(folder: Path) -> dict[str, SavedSite]:
    """By site, its part of the run's model, with its backtest's errors if they are there."""
    return {
        site.name: _with_errors(site, folder)
        for site in _all(folder, SavedSite, "model/sites/*", "sites/*/model.safetensors")
    }


def saved_histories(folder: Path) -> dict[str, SiteSeries]:
    """By site, the data that the run was made from."""
    return {site.name: site.series() for site in _all(folder, StoredSeries, "sites/*/history.safetensors")}


def _all(folder: Path, kind: type[T], *patterns: str) -> list[T]:
    return [state.load(path, kind) for pattern in patterns for path in sorted(folder.glob(pattern))]


def _with_errors(site: SavedSite, folder: Path) -> SavedSite:
    path = SiteFiles(folder, site.name).errors
    return replace(site, errors=state.load(path, Errors)) if path.exists() else site


def _as_set(old: SiteSeries, quantity: str | None) -> SiteSeries:
    """The saved series, as the `quantity` that the user has now set. Readings and their rises are different series."""
    if quantity in (None, old.rules.quantity):
        return old
    if "reading" in (quantity, old.rules.quantity):
        raise UserError(f"{old.name} was saved with data.quantity={old.rules.quantity}; start a new run to change that")
    return replace(old, rules=replace(old.rules, quantity=quantity))  # type: ignore[arg-type]


def _differences(old: SiteSeries, new: SiteSeries) -> list[str]:
    notes = [f"{new.name}: taken to be the saved site {old.name}"] if old.name != new.name else []
    if new.values.index[-1].timestamp() < old.values.index[-1].timestamp():
        notes.append(f"{new.name}: the new data ends before the saved data, whose later values were kept")
    return notes
