"""What `scenario` does: read, project, and write."""

from dataclasses import asdict, replace

import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import listed, setting
from fedcarbon.conf.settings import Tree
from fedcarbon.drivers import leaks
from fedcarbon.drivers.regressors.entries import Entry
from fedcarbon.drivers.results import writing
from fedcarbon.drivers.scenarios import page, plans, sites_page, sources
from fedcarbon.drivers.scenarios.history import History
from fedcarbon.drivers.scenarios.outlook import Projection, project
from fedcarbon.drivers.scenarios.settings import ScenarioSettings
from fedcarbon.drivers.scenarios.sources import Source
from fedcarbon.report.page import render
from fedcarbon.storage.results import Run

YEARS, MOST_YEARS = 10, 100  # ahead
MOST_SITES = 500


def scenario(settings: ScenarioSettings, frame: pd.DataFrame | None) -> Run:
    """Projects each site of the table by itself, under the same scenarios, and writes the folder."""
    written, until = plans.load(settings.scenarios)
    source = sources.read(settings, frame)
    if len(source.sites) > 1:
        outlooks, notes = _each_site(settings, source, written, until)
        tables = {name: _stacked(outlooks, name) for name in next(iter(outlooks.values())).tables}
        template, context = "scenario_sites.html", sites_page.context(outlooks, source.drivers.source)
        summary = sites_page.summary(outlooks)
    else:
        outlook = _only_site(settings, source, written, until)
        outlooks, notes, tables = {"": outlook}, outlook.notes, outlook.tables
        template, context, summary = "scenario.html", page.context(outlook), page.summary(outlook)
    config = asdict(replace(settings, scenarios=written, until=next(iter(outlooks.values())).until))
    with writing("scenario", config, settings.output, [one.history.table for one in outlooks.values()]) as draft:
        render(template, draft.report, notes=notes, **context)
        draft.tables |= tables
        draft.info |= {"summary": summary, "notes": notes}
    return Run(draft.target)


def outlook_of(settings: ScenarioSettings, frame: pd.DataFrame | None) -> Projection:
    """Reads a table of one site, and projects it."""
    written, until = plans.load(settings.scenarios)
    source = sources.read(settings, frame)
    if len(source.sites) > 1:
        raise UserError(f"{_count(source)}, and this study is of one; choose it like {_choice(source)}")
    return _only_site(settings, source, written, until)


def _only_site(settings: ScenarioSettings, source: Source, written: Tree, until: int | None) -> Projection:
    history = source.history(source.sites[0] if source.sites else None)
    outlook = _project(settings, history, written, _target_year(settings, until, history.base))
    warnings = [*leaks.warnings(source.drivers), *outlook.warnings]
    return replace(outlook, warnings=warnings, notes=[*outlook.notes, *source.drivers.notes])


def _each_site(
    settings: ScenarioSettings, source: Source, written: Tree, until: int | None
) -> tuple[dict[str, Projection], list[str]]:
    """The projections and the notes. A site that cannot be projected is named there, and left out."""
    if len(source.sites) > MOST_SITES:
        raise UserError(f"{_count(source)}, over the limit of {MOST_SITES}; choose some like {_choice(source)}")
    year = _target_year(settings, until, int(pd.DatetimeIndex(source.drivers.time).year.max()))
    outlooks, refusals = {}, {}
    for site in source.sites:
        try:
            outlooks[site] = _project(settings, source.history(site), written, year)
        except UserError as error:
            refusals[site] = str(error)
    if not outlooks:
        raise UserError(next(iter(refusals.values())))
    remarks: dict[str, list[str]] = {}
    for site, outlook in outlooks.items():
        for remark in (*outlook.warnings, *outlook.notes):
            remarks.setdefault(remark, []).append(site)
    notes = [f"{site} is left out: {reason}" for site, reason in refusals.items()]
    notes += [f"{listed(sites)}: {remark}" for remark, sites in remarks.items()]
    return outlooks, [*leaks.warnings(source.drivers), *notes, *source.drivers.notes]


def _target_year(settings: ScenarioSettings, in_file: int | None, last: int) -> int:
    return next(year for year in (settings.until, in_file, last + YEARS) if year is not None)


def _project(settings: ScenarioSettings, history: History, written: Tree, until: int) -> Projection:
    last = history.emissions.dropna(how="all").index[-1]
    if not 0 < until - last <= MOST_YEARS:
        raise UserError(f"until={until}: the data reach {last}; give a year from {last + 1} to {last + MOST_YEARS}")
    planned = {name: plans.plan(name, rules, history.known, until) for name, rules in written.items()}
    entry = Entry.named(settings.model, settings.regressor.get(settings.model))
    return project(history, planned, entry, until, settings.seed)


def _stacked(outlooks: dict[str, Projection], name: str) -> pd.DataFrame:
    """The sites' tables of that name as one, with the site in its first column."""
    tables = {site: outlook.tables[name] for site, outlook in outlooks.items()}
    return pd.concat(tables, names=["site"]).reset_index("site")


def _count(source: Source) -> str:
    return f"{source.drivers.source} has {len(source.sites):,} sites"


def _choice(source: Source) -> str:
    return setting("where", {str(source.drivers.site_name): source.sites[0]})
