"""A federation of a panel's sites, on this machine."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from fedcarbon.client.participant import Inheritance, Participant
from fedcarbon.client.site import SavedSite
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.runtimes.grid import ResidentGrid
from fedcarbon.runtimes.workers import Worker
from fedcarbon.server.app import Outcome, Plan, server_app
from fedcarbon.server.federation import Progress

EVERYONE = "all sites"


def participants(
    sites: Sequence[SiteSeries], mode: str, folder: Path, saved: Mapping[str, SavedSite]
) -> list[Participant]:
    groups = {EVERYONE: sites} if mode == "centralized" else {site.name: [site] for site in sites}
    made = []
    for name, group in groups.items():
        errors = {site.name: old.errors for site in group if (old := saved.get(site.name)) and old.errors}
        memory = saved[name].memory if name in saved else {}
        made.append(Participant(name, group, folder, Inheritance(memory, errors)))
    return made


def simulate(plan: Plan, members: Sequence[Participant], workers: Sequence[Worker], progress: Progress) -> Outcome:
    outcomes: list[Outcome] = []
    ResidentGrid(workers, members).serve(server_app(plan, progress, outcomes.append))
    return outcomes[0]
