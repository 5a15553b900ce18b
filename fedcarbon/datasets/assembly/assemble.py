"""Records to a panel's sites: one frequency for all, and a note for each site that cannot take part."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from fedcarbon.common.errors import UserError
from fedcarbon.common.frequency import DAY, YEAR, Frequency
from fedcarbon.common.wording import counted, listed
from fedcarbon.datasets.assembly.calendars import Calendar, UnusableSite, fit_calendar, infer_frequency
from fedcarbon.datasets.assembly.placement import Placement
from fedcarbon.datasets.assembly.subtotals import find_subtotals
from fedcarbon.datasets.countries import holiday_countries
from fedcarbon.datasets.layouts.records import Records
from fedcarbon.datasets.limits import MAX_CELLS, MAX_SITES
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.datasets.settings import DataSettings


@dataclass
class _Schedule:
    """The times of a site's records. Neighbouring sites often have the same, and then share the work on them."""

    distinct: np.ndarray
    inverse: np.ndarray  # each record's position in `distinct`
    frequency: Frequency | None
    calendar: Calendar | None = None


def assemble(records: Records, settings: DataSettings, notes: list[str]) -> tuple[SiteSeries, ...]:
    """Builds a series for each usable site, in name order. Each of the others is named in `notes`."""
    rows = _rows_by_site(records, notes)
    schedules = _schedules(records, rows)
    frequency = _panel_frequency(list(schedules.values()), settings.frequency)

    faults = []
    remarks: dict[str, list[str]] = defaultdict(list)  # sites by remark, so that a common one takes one line

    @contextmanager
    def skipping_if_unusable(name: str) -> Iterator[None]:
        try:
            yield
        except UnusableSite as fault:
            faults.append(f"{name} {fault}")
            remarks[f"{fault} (site skipped)"].append(name)

    placements, parts, cells = {}, [], 0
    for name, schedule in schedules.items():
        with skipping_if_unusable(name):
            _check_frequency(schedule, frequency)
            calendar = schedule.calendar = schedule.calendar or fit_calendar(schedule.distinct, frequency, records.zone)
            positions = calendar.positions[schedule.inverse]
            placement = Placement(name, records, rows[name], positions, calendar.index, settings)
            cells += placement.cells
            if cells > MAX_CELLS:
                raise UserError(f"The series are over the limit of {MAX_CELLS:,} cells; choose some with data.where")
            placement.notes += calendar.notes
            parts.append(placement.parts)
            placements[name] = placement

    subtotals = find_subtotals(parts) if settings.subtotals == "drop" else None
    sites, stated = [], {}
    for name, placement in placements.items():
        with skipping_if_unusable(name):
            sites.append(placement.series(frequency, subtotals))
            stated[name] = placement.country
            for remark in placement.notes:
                remarks[remark].append(name)
    if not sites:
        raise UserError(f"No site is usable: {faults[0]}")
    notes.extend(f"{listed(names, 20)}: {remark}" for remark, names in remarks.items())

    on_holidays = notes if frequency.seconds <= DAY else []  # no longer step feels them, so nothing need be said
    countries = holiday_countries(sorted({*stated, *settings.peers}), settings.country, stated, on_holidays)
    return tuple(replace(site, country=countries[site.name]) for site in sites)


def _rows_by_site(records: Records, notes: list[str]) -> dict[str, np.ndarray]:
    names, codes = records.site.categories.tolist(), records.site.codes
    if len(names) > MAX_SITES:
        raise UserError(f"{len(names):,} sites are over the limit of {MAX_SITES:,}; check data.site, or use data.where")
    order = np.argsort(codes, kind="stable")
    groups = np.split(order, np.searchsorted(codes[order], np.arange(1, len(names), dtype=codes.dtype)))
    rows = {name: at for name, at in sorted(zip(names, groups, strict=True)) if len(at)}
    missing = np.isnan(records.value)
    if missing.all():
        raise UserError("No site has a value; check the file and data.value")
    empty = [name for name, at in rows.items() if missing[at[0]] and missing[at].all()]
    if empty:
        notes.append(f"Skipped {counted(len(empty), 'site')} with no values: {listed(empty, 50)}")
    for name in empty:
        del rows[name]
    return rows


def _schedules(records: Records, rows: dict[str, np.ndarray]) -> dict[str, _Schedule]:
    schedules = {}
    previous = np.empty(0)
    for name, at in rows.items():
        times = records.time[at]
        if not np.array_equal(times, previous):
            in_order = (times[1:] > times[:-1]).all()
            distinct, inverse = (times, np.arange(len(times))) if in_order else np.unique(times, return_inverse=True)
            schedule = _Schedule(distinct, inverse, infer_frequency(distinct))
        schedules[name], previous = schedule, times
    return schedules


def _panel_frequency(schedules: list[_Schedule], expected: Frequency | None) -> Frequency:
    """The frequency of the most sites that have enough times to show one; in a tie, that of the most times."""
    sites: Counter[Frequency] = Counter()
    times: Counter[Frequency] = Counter()
    for schedule in schedules:
        if schedule.frequency:
            sites[schedule.frequency] += len(schedule.distinct) > 3
            times[schedule.frequency] += len(schedule.distinct)
    if expected and not any(sites.values()) and all(one.seconds >= 0.8 * expected.seconds for one in times):
        return expected
    if not times:
        raise UserError("No site has more than one time, so there is no series; check data.time and data.site")
    return max(times, key=lambda frequency: (sites[frequency], times[frequency], -frequency.seconds))


def _check_frequency(schedule: _Schedule, common: Frequency) -> None:
    own = schedule.frequency
    if own is None or own == common:
        return
    # A few scattered times, or an annual series surveyed every five years, are the common frequency with gaps.
    if own.seconds > 0.8 * common.seconds and (len(schedule.distinct) <= 3 or common.seconds == YEAR):
        return
    raise UnusableSite(f"is {own} where the other sites are {common}; resample it, or run it alone with data.where")
