"""Many clients out of a data set's sites, with dials for how unlike they are and how little data each has.

A client is a mixture of the sites, with weights from a Dirichlet distribution, as Hsu et al. (2019) mix classes.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.seeds import generator
from fedcarbon.conf.partition import PartitionSettings
from fedcarbon.datasets.series import Panel, SiteSeries
from fedcarbon.job import Job
from fedcarbon.models.base import ROWS_TO_FIT
from fedcarbon.simulation.federation import since, window_start
from fedcarbon.state import Array

LEAST_PRESENT = 0.5  # of a client's weight; where less of it was observed, the client has a gap


def partitioned(panel: Panel, settings: PartitionSettings, job: Job) -> tuple[Panel, str | None]:
    """Returns the clients, and the `test_start` that they share, which is the one that the sites would have had."""
    if not settings.active:
        return panel, job.test_start
    start, clients, notes = window_start(panel.sites, job), list(panel.sites), panel.notes
    if settings.clients:
        clients = _mixed(clients, settings.clients, settings.alpha, start, job.seed)
        notes += (f"the {len(clients)} clients are mixtures of {len(panel.sites)} sites, so they are not independent",)
    if settings.steps or settings.spread > 1:
        powers = np.linspace(-0.5, 0.5, len(clients)) * (len(clients) > 1) - (0 if settings.steps else 0.5)
        factors = settings.spread ** generator(job.seed, "partition", "steps").permutation(powers)
        clients = [_cut(one, start, settings.steps, factor) for one, factor in zip(clients, factors, strict=True)]
    return replace(panel, sites=tuple(clients), notes=notes), job.test_start or start.isoformat()


def _cut(client: SiteSeries, start: datetime, steps: int | None, factor: float) -> SiteSeries:
    """The client with `factor` times `steps`, or that share of what it has, before `start`."""
    had = client.position(start)
    return since(client, max(had - max(round(factor * (steps or had)), ROWS_TO_FIT), 0))


def _mixed(sites: Sequence[SiteSeries], count: int, alpha: float, start: datetime, seed: int) -> list[SiteSeries]:
    """Each site counts in units of its mean before the test window, so that the largest do not drown the others."""
    levels = {site.name: site.before(start).values.abs().mean() for site in sites}
    sites = [site for site in sites if levels[site.name] > 0]
    if len({(str(site.values.index.tz), site.values.index.freq) for site in sites}) != 1:
        raise UserError("partition.clients needs sites with one calendar and time zone, and data before test_start")
    values = _aligned([site.values / levels[site.name] for site in sites], sites[0])
    covariates = {
        (kind, name): _aligned([getattr(site, kind).reindex(columns=[name])[name] for site in sites], sites[0])
        for kind in ("past", "future")
        for name in sorted({name for site in sites for name in getattr(site, kind)})
    }
    clients = []
    for number, weights in enumerate(generator(seed, "partition").dirichlet(np.full(len(sites), alpha), count), 1):
        mixture = _mixture(values, weights)
        if not mixture.count():
            raise UserError("the sites share too few times to be mixed; lower partition.alpha")
        mixture = mixture.loc[mixture.first_valid_index() : mixture.last_valid_index()]
        frames = {kind: pd.DataFrame(index=mixture.index) for kind in ("parts", "past", "future")}
        for (kind, name), table in covariates.items():
            column = _mixture(table, weights).loc[mixture.index[0] :]
            ahead = kind == "future" and len(column) > len(frames[kind])
            frames[kind] = frames[kind].reindex(column.index if ahead else frames[kind].index).assign(**{name: column})
        main, name = sites[weights.argmax()], f"client {number:0{len(str(count))}}"
        clients.append(SiteSeries(name, main.frequency, mixture, **frames, country=main.country))
    return clients


def _aligned(columns: Sequence[pd.Series], like: SiteSeries) -> pd.DataFrame:
    """(times, sites), on one calendar."""
    first, last = min(one.index[0] for one in columns), max(one.index[-1] for one in columns)
    times = pd.date_range(first, last, freq=like.values.index.freq)
    return pd.DataFrame(np.column_stack([one.reindex(times) for one in columns]), times)


def _mixture(table: pd.DataFrame, weights: Array) -> pd.Series:
    present = (table.notna() * weights).sum(axis=1)
    return (table * weights).sum(axis=1) / present.where(present >= LEAST_PRESENT)
