"""A site's data, read once at the start of a run and kept in the form that loads fastest."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fedcarbon import state
from fedcarbon.client.site import SavedSite
from fedcarbon.common.errors import UserError, choices
from fedcarbon.datasets.series import Panel, SiteSeries
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.datasets.stored import StoredSeries
from fedcarbon.deployment import runs
from fedcarbon.deployment.site.history import History, saved_in, seconds
from fedcarbon.deployment.site.home import Home
from fedcarbon.deployment.ticket import Ticket

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Intake:
    """What a site brings to a run.

    Attributes:
        data: The settings with which its file gives this series.
        series: In an update, on top of the site's history.
        saved: The site's part of the model in `earlier`, by its name.
        earlier: The site's run that this one goes on from: the one that is updated, or the last before it that it has.
    """

    data: DataSettings
    series: StoredSeries
    source: str
    synthetic: bool
    citation: str | None
    notes: tuple[str, ...]
    saved: dict[str, SavedSite]
    earlier: str | None = None

    @classmethod
    def read(cls, home: Home, data: DataSettings, ticket: Ticket) -> "Intake":
        """Reads the site's file for the run on `ticket`, and logs the reader's notes."""
        earlier = _own_earlier(home, ticket)
        data, panel, history = read_file(home, data, ticket.sites)
        (new,), notes = panel.sites, list(panel.notes)
        history.add(new, may_begin_again=not earlier)
        saved: dict[str, SavedSite] = {}
        if ticket.earlier:
            notes += _missed(ticket.earlier, earlier)
            panel = replace(
                panel, sites=(_with_history(history, new, earlier, ticket.goes_back, notes),), notes=tuple(notes)
            )
        if earlier:
            from fedcarbon.api.saved import SHARED, resume
            from fedcarbon.server.forecasting import SharedModel

            shared = state.load(home.results(earlier) / SHARED, SharedModel)
            continuation = resume(home.results(earlier), shared, panel, data, keep_absent=False)
            panel, saved = continuation.panel, continuation.sites
        describe(panel)
        stored = StoredSeries.of(panel.sites[0])
        return cls(data, stored, panel.source, panel.synthetic, panel.citation, panel.notes, saved, earlier)

    def panel(self) -> Panel:
        return Panel((self.series.series(),), self.source, self.synthetic, self.citation, self.notes)


def read_file(home: Home, data: DataSettings, federation: Sequence[str] = ()) -> tuple[DataSettings, Panel, History]:
    """Returns the settings and the panel of `own_panel`, and the site's history before this file."""
    history = History.open(home, data.absent_parts == "zero")
    if history.series and not data.frequency:
        data = replace(data, frequency=history.series.frequency)  # which a file with only the newest row cannot show
    return *own_panel(home.name, data, federation), history


def own_panel(name: str, data: DataSettings, federation: Sequence[str] = ()) -> tuple[DataSettings, Panel]:
    """The data's only site, or the one called `name`, as a simulation of the `federation`'s sites would read it.

    Returns:
        The settings that read it so, and a panel of that site under `name`.
    """
    from fedcarbon.datasets.countries import identity
    from fedcarbon.datasets.load import load

    if data.path:
        data = replace(data, peers=tuple(sorted({*federation, *data.peers} - {name})))
    panel = load(data)
    own = [site for site in panel.sites if len(panel.sites) == 1 or identity(site.name) == identity(name)]
    if not own:
        names = [site.name for site in panel.sites]
        raise UserError(f"the data holds several sites, none called {name!r}; use data.rename ({choices(name, names)})")
    if own[0].name != name and not panel.synthetic:  # holidays follow the name, so it is read again under the kit's
        spellings = [old for old, new in data.rename.items() if new == own[0].name] or [own[0].name]
        data = replace(data, rename=data.rename | dict.fromkeys(spellings, name))
        panel = load(data)
        own = [site for site in panel.sites if len(panel.sites) == 1 or identity(site.name) == identity(name)]
    return data, replace(panel, sites=(replace(own[0], name=name),))


def describe(panel: Panel) -> None:
    """Logs the span of a site's data, and the reader's notes."""
    series = panel.sites[0]
    first, last = (f"{time:%Y-%m-%d}" for time in series.values.index[[0, -1]])
    log.info("Data: %s points, %s, from %s to %s", f"{series.values.count():,}", series.frequency, first, last)
    for note in panel.notes:
        log.info("Note: %s", note)


def _own_earlier(home: Home, ticket: Ticket) -> str | None:
    """The name of the site's run that an update goes on from, or `None` if it has none.

    That is the run that is updated, or else the latest sound one of the same chain, whose model has the same shape.
    """
    if not ticket.earlier:
        return None
    chain = [run.name for run in runs.finished(home.runs) if run.origin == ticket.origin and run.name != ticket.name]
    for name in dict.fromkeys([ticket.earlier, *reversed(chain)]):
        damaged = [path for path in home.results(name).rglob("*.safetensors") if not state.is_sound(path)]
        if damaged:
            log.error("%s is damaged, so the run %s is passed over", damaged[0], name)
        elif home.results(name).exists():
            return name
    return None


def _with_history(
    history: History, new: SiteSeries, earlier: str | None, goes_back: bool, notes: list[str]
) -> SiteSeries:
    """The `new` file's series, over what the site has read since its run `earlier`."""
    home, until = history.home, seconds(new)[-1]
    before = saved_in(home.results(earlier), home.name) if earlier else None
    if before:
        # An operator who goes back to an older run does not want the revisions that were made after it.
        return history.under(new, notes, seconds(before)[-1] + 1 if goes_back else seconds(before)[0], until)
    try:
        return history.under(new, notes, until=until)
    except UserError as error:
        notes.append(f"its earlier data was left out: {error}")
        return new


def _missed(updated: str, own: str | None) -> list[str]:
    if own == updated:
        return []
    fate = f"goes on from {own}" if own else "starts from the shared model"
    return [f"this site has no sound copy of {updated}, so it {fate}, with all the history that it has"]
