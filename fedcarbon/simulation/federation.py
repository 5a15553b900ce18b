"""A federation of a panel's sites, on this machine."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TypeVar

import numpy as np

from fedcarbon.aggregation.path import ServerStep
from fedcarbon.algorithm import Given
from fedcarbon.client.participant import Participant
from fedcarbon.client.series import series_participant
from fedcarbon.client.site import SavedSite, Site, SiteFiles
from fedcarbon.common.errors import UserError
from fedcarbon.common.progress import Progress
from fedcarbon.common.seeds import generator
from fedcarbon.conf.algorithms import algorithm_of
from fedcarbon.conf.clock import ClockSettings
from fedcarbon.conf.objects import OBJECT
from fedcarbon.conf.settings import Settings
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.job import Job
from fedcarbon.server.app import Workflow, server_app
from fedcarbon.server.forecasting import ForecastWorkflow
from fedcarbon.server.handshake import window_of
from fedcarbon.simulation.clock import Clock
from fedcarbon.simulation.faults import Fault, Unreliability
from fedcarbon.simulation.grid import ResidentGrid
from fedcarbon.simulation.workers import Worker

R = TypeVar("R")
EVERYONE = "all sites"


def arrange(
    settings: Settings, sites: Sequence[SiteSeries], folder: Path, saved: Mapping[str, SavedSite]
) -> tuple[ForecastWorkflow, list[Participant]]:
    """Sets up a run under the settings' conditions. Returns the server's workflow, and the participants.

    Args:
        folder: The run's, below which the sites write.
        saved: The sites' parts of the run that this one updates, by name.
    """
    job, conditions = settings.job, settings.conditions
    if job.mode != "federated":
        conditions = conditions.without_exchange()
    if conditions.history < 1:
        # The default window follows the length of the data, and must not move as that is cut.
        start = window_start(sites, job)
        job, sites = replace(job, test_start=start.isoformat()), _shortened(sites, start, conditions.history, job.seed)
    algorithm = algorithm_of(job)
    algorithm.model.check()
    if saved and OBJECT in job.model.options:  # which refuses an object that is not the saved run's
        algorithm.model.restore(next(iter(saved.values())).forecaster)
    groups: dict[str, list[SiteSeries]] = {}
    for site in sites:
        pooled = job.mode == "centralized" and site.name not in job.holdout
        groups.setdefault(EVERYONE if pooled else site.name, []).append(site)
    members = {name: series_participant(name, group, folder, Given(algorithm), saved) for name, group in groups.items()}
    contributors = algorithm.contributors(members)
    if conditions.faulty > len(contributors):
        raise UserError(f"conditions.faulty={conditions.faulty}, but only {len(contributors)} sites train; lower it")
    for at in generator(job.seed, "faulty").permutation(len(contributors))[: conditions.faulty]:
        member = members[contributors[at]]
        member.gate = replace(member.gate, steps=(Fault(conditions, job.seed, member.name),))
    steps: list[ServerStep] = (
        [Unreliability(conditions, job.seed)] if conditions.dropout or conditions.stragglers else []
    )
    if not algorithm.privacy.hides_sites:  # which keeps the sites' steps from the server
        steps.append(Clock.of(settings.clock, list(members), job.seed, connected=job.mode == "federated"))
    simulated = repr(conditions) + (repr(settings.clock) if settings.clock != ClockSettings() else "")
    workflow = ForecastWorkflow(algorithm, steps=tuple(steps), fingerprints={"the simulated conditions": simulated})
    return workflow, list(members.values())


def window_start(sites: Sequence[SiteSeries], job: Job) -> datetime:
    """The start of the test window that the handshake will choose for these sites."""
    infos = [Site(series, SiteFiles(Path(), series.name)).describe() for series in sites]
    return window_of(infos, job, sites[0].frequency).start


def simulate(workflow: Workflow[R], members: Sequence[Participant], workers: Sequence[Worker], progress: Progress) -> R:
    """Runs the server's `workflow` against `members`, which live in `workers`, and returns its outcome."""
    outcomes: list[R] = []
    ResidentGrid(workers, members).serve(server_app(workflow, progress, outcomes.append))
    return outcomes[0]


def _shortened(sites: Sequence[SiteSeries], start: datetime, least: float, seed: int) -> list[SiteSeries]:
    """The sites, each with only the latest share of what it had before `start`."""
    shares = generator(seed, "history").permutation(np.linspace(least, 1, len(sites)))
    return [since(site, int((1 - share) * site.position(start))) for site, share in zip(sites, shares, strict=True)]


def since(site: SiteSeries, dropped: int) -> SiteSeries:
    """The site from its first observation after so many steps."""
    first = dropped + int(site.values.iloc[dropped:].notna().argmax())
    frames = {name: getattr(site, name).iloc[first:] for name in ("values", "parts", "past", "future")}
    return replace(site, **frames)
