"""From the sites' descriptions to the task and the test window that they will share."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from statistics import median_low

import pandas as pd

from fedcarbon.aggregation.federation import Federation
from fedcarbon.aggregation.messages import Description, Roster, SiteInfo, Window
from fedcarbon.algorithm import Algorithm
from fedcarbon.common.errors import UserError, choices
from fedcarbon.common.frequency import Frequency
from fedcarbon.job import MAX_HORIZON, Job, Task
from fedcarbon.models.base import ROWS_TO_FIT

MAX_PARTS = 8
MAX_YEARS_AHEAD = 100
SITES_TO_POOL_A_CALENDAR = 3  # with fewer, a sum would be little more than one site's own seasonal shape
MOST_PROPOSERS = 40  # every site is sent their names, and saves them
TEST_SHARE = 0.2


def meet(federation: Federation, algorithm: Algorithm, roster: Roster | None = None) -> dict[str, Description]:
    """Begins a run: hands out any `roster`, and returns each participant's description of its sites, by name."""
    algorithm.check()
    return federation.meet(roster)


def agree(descriptions: Mapping[str, Description], algorithm: Algorithm, saved: Task | None) -> Task:
    """The task for these sites. A `saved` one keeps its shape, so that the saved weights still fit."""
    job = algorithm.job
    if not saved and (unknown := [name for name in job.holdout if name not in descriptions]):
        raise UserError(f"holdout names {unknown[0]!r}, which is not a site; {choices(unknown[0], descriptions)}")
    names = [site.name for site in _sites(descriptions)]
    if not saved and (unknown := [name for name in job.delay if name not in names]):
        raise UserError(f"delay names {unknown[0]!r}, which is not a site; {choices(unknown[0], names)}")
    contributors = {name: descriptions[name] for name in algorithm.contributors(descriptions)}
    if not contributors:
        raise UserError("holdout leaves no site to train on; name fewer")
    sites = _sites(contributors)
    frequency = saved.frequency if saved else Counter(site.frequency for site in sites).most_common(1)[0][0]
    for site in _sites(descriptions):
        if site.frequency != frequency:
            raise UserError(f"{site.name} has {site.frequency} data, but the run is for {frequency} data")
    task = saved or Task(
        frequency,
        _horizon(job, frequency, _sites(descriptions)),
        job.seed,
        parts=_commonest((site.parts for site in sites), MAX_PARTS),
        past=_commonest(site.past for site in sites),
        future=_commonest(site.future for site in sites),
    )
    if not algorithm.pools:
        return task
    calendars = Counter(site.calendar for site in sites if site.calendar)
    pooled = sorted(name for name, count in calendars.items() if count >= SITES_TO_POOL_A_CALENDAR)
    proposers = algorithm.proposers(descriptions)
    spaced = proposers[:: math.ceil(len(proposers) / MOST_PROPOSERS) or 1]
    return replace(task, calendars=tuple(pooled), participants=spaced)


def window(descriptions: Mapping[str, Description], job: Job, frequency: Frequency) -> Window:
    return window_of(_sites(descriptions), job, frequency)


def window_of(sites: Sequence[SiteInfo], job: Job, frequency: Frequency) -> Window:
    """The test window: the job's, or by default the last fifth of the sites' data."""
    first, last = min(site.first for site in sites), max(site.last for site in sites)
    start = frequency.floor(pd.Period(job.test_start).start_time if job.test_start else _usual_start(sites, frequency))
    end = pd.Period(job.test_end).end_time if job.test_end else last
    span = f"the data runs from {_short(first)} to {_short(last)}"
    if job.test_start and not first < start <= last:
        raise UserError(f"test_start={job.test_start} is outside the data: {span}; choose a time between them")
    if job.test_end and pd.Period(job.test_end).start_time > last + _step(frequency):
        raise UserError(f"test_end={job.test_end} is outside the data: {span}; leave it out to test to the end")
    if end < start:
        raise UserError(f"test_end={job.test_end} is before the test window starts, on {_short(start)}; set test_start")
    return Window(start, frequency.floor(pd.Timestamp(end).floor("s")) + _step(frequency, days=1))


def _sites(descriptions: Mapping[str, Description]) -> list[SiteInfo]:
    return [site for description in descriptions.values() for site in description.sites]


def _horizon(job: Job, frequency: Frequency, sites: Sequence[SiteInfo]) -> int:
    """Totals need a horizon that reaches the end of their period from any day in it."""
    days = max(({"month": 31, "quarter": 92, "year": 366}[period] for period in job.totals), default=0)
    needed = days / 365.25 * frequency.per_year
    needed = round(needed) if frequency.unit in ("half_month", "month") else math.ceil(needed)
    if needed > MAX_HORIZON:
        raise UserError(f"these totals need {needed:,} leads, above the limit of {MAX_HORIZON:,}; use coarser data")
    if job.horizon and job.horizon > MAX_YEARS_AHEAD * frequency.per_year:
        raise UserError(f"horizon={job.horizon} is over {MAX_YEARS_AHEAD} years of {frequency} data; lower it")
    return job.horizon or (_leads_until(job.until, frequency, sites) if job.until else max(frequency.horizon, needed))


def _leads_until(until: str, frequency: Frequency, sites: Sequence[SiteInfo]) -> int:
    """Enough for every site to reach `until`, but for one that ended so long ago that it needs twice the usual."""
    end = pd.Period(until).end_time.floor("s").to_pydatetime()
    needs = [frequency.steps(frequency.floor(site.last), end) - 1 for site in sites]
    if max(needs) < 1:
        last = _short(min(site.last for site in sites))
        raise UserError(f"until={until} is not after the data, which runs to {last}; choose a later time")
    needed = min(max(needs), 2 * median_low(need for need in needs if need > 0))
    if needed > min(MAX_HORIZON, MAX_YEARS_AHEAD * frequency.per_year):
        limits = f"{MAX_HORIZON:,} leads and {MAX_YEARS_AHEAD} years"
        raise UserError(f"until={until} needs {needed:,} leads, and the limits are {limits}; choose an earlier time")
    return needed


def _commonest(names: Iterable[Iterable[str]], most: int | None = None) -> tuple[str, ...]:
    counts = Counter(sorted(name for group in names for name in group))
    return tuple(sorted(name for name, _ in counts.most_common(most)))


def _usual_start(sites: Sequence[SiteInfo], frequency: Frequency) -> datetime:
    """The last fifth, or less where that would leave no site enough to be fitted on."""
    first, last = median_low(site.first for site in sites), median_low(site.last for site in sites)
    enough = min(site.first for site in sites) + _step(frequency) * ROWS_TO_FIT
    return max(last - (last - first) * TEST_SHARE, min(enough, last))


def _step(frequency: Frequency, **instead: int) -> pd.DateOffset:
    if frequency.unit == "half_month":
        return pd.offsets.SemiMonthBegin(day_of_month=16)
    unit = f"{frequency.unit}s"
    return pd.DateOffset(**{unit: instead.get(unit, frequency.count)})


def _short(time: datetime) -> str:
    return time.isoformat(timespec="minutes").removesuffix("T00:00")
