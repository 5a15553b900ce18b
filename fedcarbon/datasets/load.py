"""The one way in: settings, and perhaps a frame, to a panel."""

from collections import defaultdict
from dataclasses import replace

import pandas as pd
import pyarrow as pa

from fedcarbon.common.errors import UserError, choices
from fedcarbon.common.wording import listed
from fedcarbon.datasets.assembly.assemble import assemble
from fedcarbon.datasets.assembly.naming import name_after_files, unify_names
from fedcarbon.datasets.layouts.indicators import source_of
from fedcarbon.datasets.layouts.records import Records, concatenate, table_records
from fedcarbon.datasets.layouts.zones import check_zone
from fedcarbon.datasets.limits import enough_memory
from fedcarbon.datasets.rules import RULE_KEYS, with_rules
from fedcarbon.datasets.series import Panel
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.datasets.tables.read import frame_table, read_tables
from fedcarbon.datasets.tables.table import Table, UnusableTable
from fedcarbon.storage.paths import last_name

_DEMO_SETTINGS = ("sites", "days", "seed")


def load(settings: DataSettings, frame: pd.DataFrame | None = None) -> Panel:
    """Reads the panel in `frame` if there is one, else in the files at `settings.path`, else from `settings.source`."""
    check_zone(settings.timezone)
    with enough_memory():
        panel = with_rules(_load(settings, frame), settings)
    pa.default_memory_pool().release_unused()  # the table's text, which Arrow would keep for the whole run
    defaults = vars(DataSettings())
    changed = [
        key
        for key, value in vars(settings).items()
        if value != defaults[key] and key not in ("source", "frequency", *RULE_KEYS)
    ]
    idle = [f"data.{key}" for key in changed if (key in _DEMO_SETTINGS) != panel.synthetic]
    if idle:
        note = f"Ignored {listed(idle)}: {'not' if panel.synthetic else 'only'} for the demo data"
        return replace(panel, notes=(*panel.notes, note))
    return panel


def _load(settings: DataSettings, frame: pd.DataFrame | None) -> Panel:
    if frame is not None:
        return _panel([frame_table(frame, settings)], settings, "A data frame", [])
    if settings.path is not None:
        return _read(settings)
    if settings.source == "frame":
        raise UserError("this run was made from a data frame; give the newer data as a frame, or with data.path=FILE")
    # The sources are imported on demand, since reading a file needs none of their libraries.
    if settings.source == "carbon_monitor":
        from fedcarbon.datasets.carbon_monitor import carbon_monitor_panel

        return carbon_monitor_panel(settings, _read)
    from fedcarbon.datasets.demo import demo_panel

    return demo_panel(settings.sites, settings.days, settings.seed)


def _read(settings: DataSettings) -> Panel:
    notes: list[str] = []
    path = str(settings.path)
    return _panel(read_tables(path, settings, notes), settings, last_name(path), notes)


def _panel(tables: list[Table], settings: DataSettings, source: str, notes: list[str]) -> Panel:
    pieces, faults = [], []
    for table in tables:
        try:
            pieces.append(table_records(table, settings))
        except UnusableTable as fault:
            faults.append((len(table), str(fault)))
    if not pieces:
        raise UserError(max(faults)[1])  # the largest table is the one that the user means
    notes += table_notes([piece.tables[0] for piece in pieces])
    notes += [f"Skipped a table: {fault}" for _, fault in faults]

    records = unify_names(concatenate(name_after_files(pieces, notes)), settings.rename, notes)
    _check_covariates(records, settings)
    sites = assemble(records, settings, notes)
    return Panel(sites, source, notes=tuple(notes))


def table_notes(tables: list[Table]) -> list[str]:
    """Each note once, with the tables that it concerns unless it concerns them all."""
    concerned = defaultdict(list)
    for table in tables:
        for note in dict.fromkeys(table.notes):
            concerned[note].append(table.name)
    return [note if len(names) == len(tables) else f"{listed(names, 3)}: {note}" for note, names in concerned.items()]


def _check_covariates(records: Records, settings: DataSettings) -> None:
    """Refuses a covariate that no table has, or that has another role too."""
    both = set(settings.past) & set(settings.future)
    if both:
        raise UserError(f"{listed(sorted(both))} is in both data.past and data.future; keep it in one")
    columns = [column for table in records.tables for column in table.columns.values()]
    sources = {source for name in (*records.past, *records.future) for source in (name, source_of(name))}
    taken = [column for column in columns if column.name in sources]
    for setting, patterns in (("data.past", settings.past), ("data.future", settings.future)):
        for pattern in patterns:
            if any(column.matches(pattern) for column in taken):
                continue
            if any(column.matches(pattern) for column in columns):
                raise UserError(f"{setting}: {pattern!r} is already the site, time, part or value; leave it out")
            names = dict.fromkeys(column.name for column in columns)
            raise UserError(f"{setting}: no column matches {pattern!r}; {choices(pattern, names)}")
