"""A federation of a panel's sites, on this machine."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TypeVar

import numpy as np

from fedcarbon.client.data import SeriesData
from fedcarbon.client.participant import Participant
from fedcarbon.client.site import SavedSite, Site, SiteFiles
from fedcarbon.common.errors import UserError
from fedcarbon.common.progress import Progress
from fedcarbon.common.seeds import generator
from fedcarbon.conf.algorithms import model_of
from fedcarbon.conf.settings import Settings
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.job import Job
from fedcarbon.server.app import Plan, Workflow, server_app
from fedcarbon.server.handshake import window_of
from fedcarbon.simulation.faults import Fault
from fedcarbon.simulation.grid import ResidentGrid
from fedcarbon.simulation.workers import Worker

R = TypeVar("R")
EVERYONE = "all sites"


def participants(
    sites: Sequence[SiteSeries], mode: str, folder: Path, saved: Mapping[str, SavedSite], holdout: Sequence[str] = ()
) -> list[Participant]:
    groups: dict[str, list[SiteSeries]] = {}
    for site in sites:
        pooled = mode == "centralized" and site.name not in holdout
        groups.setdefault(EVERYONE if pooled else site.name, []).append(site)
    made = []
    for name, group in groups.items():
        errors = {site.name: old.errors for site in group if (old := saved.get(site.name)) and old.errors}
        memory = saved[name].memory if name in saved else {}
        made.append(Participant(name, SeriesData(group, folder, errors), folder, memory))
    return made


def arrange(
    settings: Settings, sites: Sequence[SiteSeries], folder: Path, saved: Mapping[str, SavedSite]
) -> tuple[Plan, list[Participant]]:
    """The plan and the participants of a run under the settings' conditions."""
    job, conditions = settings.job, settings.conditions
    model_of(job).check()
    if job.mode != "federated":
        conditions = conditions.without_exchange()
    if conditions.history < 1:
        # The default window follows the length of the data, and must not move as that is cut.
        start = window_start(sites, job)
        job, sites = replace(job, test_start=start.isoformat()), _shortened(sites, start, conditions.history, job.seed)
    members = {member.name: member for member in participants(sites, job.mode, folder, saved, job.holdout)}
    for member in members.values():
        member.conditions = conditions
    contributors = job.contributors(members)
    if conditions.faulty > len(contributors):
        raise UserError(f"conditions.faulty={conditions.faulty}, but only {len(contributors)} sites train; lower it")
    for at in generator(job.seed, "faulty").permutation(len(contributors))[: conditions.faulty]:
        member = members[contributors[at]]
        member.gate = replace(member.gate, filters=(Fault(conditions, job.seed, member.name), *member.gate.filters))
    return Plan(job, conditions=conditions), list(members.values())


def window_start(sites: Sequence[SiteSeries], job: Job) -> datetime:
    """Where the handshake will put it."""
    infos = [Site(series, SiteFiles(Path(), series.name)).describe() for series in sites]
    return window_of(infos, job, sites[0].frequency).start


def simulate(plan: Workflow[R], members: Sequence[Participant], workers: Sequence[Worker], progress: Progress) -> R:
    outcomes: list[R] = []
    ResidentGrid(workers, members).serve(server_app(plan, progress, outcomes.append))
    return outcomes[0]


def _shortened(sites: Sequence[SiteSeries], start: datetime, least: float, seed: int) -> list[SiteSeries]:
    """The sites, each with only the latest share of what it had before `start`."""
    shortened, shares = [], generator(seed, "history").permutation(np.linspace(least, 1, len(sites)))
    for site, share in zip(sites, shares, strict=True):
        dropped = int((1 - share) * site.position(start))
        first = dropped + int(site.values.iloc[dropped:].notna().argmax())
        frames = {name: getattr(site, name).iloc[first:] for name in ("values", "parts", "past", "future")}
        shortened.append(replace(site, **frames))
    return shortened
