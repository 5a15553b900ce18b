"""Brings the sites' forecasts and facts together as a run's answers, and writes their tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from fedcarbon import state
from fedcarbon.answers import changes, outlook, targets, why
from fedcarbon.answers.collection import Answers
from fedcarbon.answers.facts import Facts, screened_history
from fedcarbon.answers.periods import AHEAD
from fedcarbon.answers.timeline import Timeline
from fedcarbon.client.site import SiteFiles
from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import listed
from fedcarbon.conf.settings import Settings
from fedcarbon.datasets.countries import identity
from fedcarbon.datasets.screening import screen
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.datasets.stored import StoredSeries
from fedcarbon.evaluation import hierarchy
from fedcarbon.report.wording import Info, setup
from fedcarbon.simulation import gather
from fedcarbon.storage import spreadsheets, workbook
from fedcarbon.storage.results import Run

SHEETS = {
    "Totals": "totals",
    "Sector totals": "part_totals",
    "Changes": "changes",
    "Revisions": "revisions",
    "Why": "why",
    "Forecast": "forecast",
    "Sector forecasts": "parts",
    "Suspect values": "anomalies",
}


def collect(folder: Path, settings: Settings, sites: Sequence[SiteSeries], renamed: Mapping[str, str]) -> Answers:
    """The answers from the reconciled forecasts in a run's `folder`.

    Args:
        renamed: For each site that has another name in the earlier run, that name.
    """
    named = {site.name: site for site in sites}
    _, groups = hierarchy.split(settings.hierarchy, named)
    forecasts = {result.site: result for result in gather.results(folder, [*named, *groups], "forecast")}
    if not forecasts:
        return Answers()
    facts = {name: state.load(SiteFiles(folder, name).facts, Facts) for name in forecasts if name in named}
    timelines = {
        name: Timeline(named[name], one.history, forecasts[name].band.point.shape[1]) for name, one in facts.items()
    }
    reasons = {name: one.reasons for name, one in facts.items()}
    reasons |= {name: why.added([reasons.get(site) for site in inner]) for name, inner in groups.items()}
    results, last = list(forecasts.values()), bool(settings.until)
    answers = Answers(
        outlook.outlooks(results, reasons, sites[0].frequency, settings.targets, last), forecasts, timelines
    )
    return _with_changes(answers, Run(Path(settings.run)), renamed, groups) if settings.run else answers


def notes(answers: Answers, settings: Settings) -> list[str]:
    """Names the sites whose target could not be judged, and says why."""
    wanted = targets.by_site(settings.targets, answers.forecasts)
    idle = [one for one in answers.outlooks if one.site in wanted and not one.track]
    reasons = {
        "the forecast completes no period": [one.site for one in idle if one.total.kind == AHEAD],
        "the earlier period is not in the data": [one.site for one in idle if one.total.kind != AHEAD],
    }
    known = {identity(name) for name in answers.forecasts}
    reasons["no such site was forecast"] = [
        name for name in settings.targets if name != targets.EVERY_SITE and identity(name) not in known
    ]
    return [f"{listed(names)}: the target was not judged, as {reason}" for reason, names in reasons.items() if names]


def write(answers: Answers, folder: Path, info: Info) -> None:
    """Writes the answers' CSV files, adds the targets to the `totals.csv` that is there, and makes the workbook."""
    if not answers.forecasts:
        return
    tables = {"why": outlook.why_table(answers.outlooks), "recent": answers.recent(), "changes": answers.changes}
    if answers.revisions is not None:
        tables["revisions"] = answers.revisions.drop(columns="weight")
    for name, table in tables.items():
        if table is not None:
            spreadsheets.write(table, folder / f"{name}.csv")
    if (folder / "totals.csv").exists():
        totals = Run(folder).table("totals").merge(outlook.track_table(answers.outlooks), "left", ["site", "period"])
        spreadsheets.write(totals[[*totals.columns.drop("unit"), "unit"]], folder / "totals.csv")
    write_workbook(folder, [("Forecast", " ".join(info["answer"])), *info["questions"].items(), ("Data", setup(info))])


def write_workbook(folder: Path, summary: Sequence[tuple[str, str]]) -> None:
    """Makes `results.xlsx` from the `summary`, as pairs of a heading and its text, and the CSV files in the folder."""
    files = {sheet: name for sheet, name in SHEETS.items() if (folder / f"{name}.csv").exists()}
    tables = {sheet: Run(folder).table(name, local=True) for sheet, name in files.items()}
    workbook.write(folder / "results.xlsx", summary, tables)


def _with_changes(answers: Answers, run: Run, renamed: Mapping[str, str], groups: hierarchy.Hierarchy) -> Answers:
    try:
        forecasts = dict(list(run.forecast.groupby("site")))
        totals = run.totals if (run.folder / "totals.csv").exists() else pd.DataFrame(columns=["site", "period"])
        by_site = dict(list(totals.set_index("period").groupby("site")))
        paths = {
            site: rows["forecast"].astype(float).set_axis(changes.in_utc(rows["time"]))
            for site, rows in forecasts.items()
        }
    except (UserError, KeyError, ValueError):  # the review says that the earlier forecast is missing or was changed
        return answers
    moves: list[dict[str, object]] = []
    revisions: list[dict[str, object]] = []
    for name, timeline in answers.timelines.items():
        saved = renamed.get(name, name)
        history = SiteFiles(run.folder, saved).history
        if saved in paths and history.exists():
            old = state.load(history, StoredSeries).series()
            earlier = changes.Earlier(old, screened_history(screen(old)), paths[saved], by_site.get(saved, totals[:0]))
            moves += changes.changes(earlier, timeline, answers.forecasts[name])
            revisions += changes.revisions(old, timeline.series)
    table = changes.with_groups(pd.DataFrame(moves, columns=changes.COLUMNS), groups)
    revised = pd.DataFrame(revisions, columns=changes.REVISION_COLUMNS)
    return Answers(answers.outlooks, answers.forecasts, answers.timelines, table, revised)
