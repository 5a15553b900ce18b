"""What `scenario` does: read, project, and write."""

from dataclasses import asdict, replace

import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.conf.settings import Tree
from fedcarbon.drivers import leaks
from fedcarbon.drivers.regressors.entries import Entry
from fedcarbon.drivers.results import writing
from fedcarbon.drivers.scenarios import page, plans, sources
from fedcarbon.drivers.scenarios.outlook import Projection, project
from fedcarbon.drivers.scenarios.settings import ScenarioSettings
from fedcarbon.report.page import render
from fedcarbon.storage.results import Run

YEARS, MOST_YEARS = 10, 100  # ahead


def scenario(settings: ScenarioSettings, frame: pd.DataFrame | None) -> Run:
    outlook, written = outlook_of(settings, frame)
    config = asdict(replace(settings, scenarios=written, until=outlook.until))
    with writing("scenario", config, settings.output, [outlook.history.table]) as draft:
        render("scenario.html", draft.report, notes=outlook.notes, **page.context(outlook))
        draft.tables |= outlook.tables
        draft.info |= {"summary": page.summary(outlook), "notes": outlook.notes}
    return Run(draft.target)


def outlook_of(settings: ScenarioSettings, frame: pd.DataFrame | None) -> tuple[Projection, Tree]:
    """Reads the table and projects it. Also returns each scenario as the user wrote it."""
    written, until = plans.load(settings.scenarios)
    history, examples = sources.read(settings, frame)
    until = next(year for year in (settings.until, until, history.base + YEARS) if year is not None)
    if not 0 < until - (last := history.emissions.dropna(how="all").index[-1]) <= MOST_YEARS:
        raise UserError(f"until={until}: the data reach {last}; give a year from {last + 1} to {last + MOST_YEARS}")
    planned = {name: plans.plan(name, rules, history.known, until) for name, rules in written.items()}
    entry = Entry.named(settings.model, settings.regressor.get(settings.model))
    outlook = project(history, planned, entry, until, settings.seed)
    warnings = [*leaks.warnings(examples), *outlook.warnings]
    return replace(outlook, warnings=warnings, notes=[*outlook.notes, *examples.notes]), written
