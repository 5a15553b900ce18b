"""`whatif`: a saved run's forecast under other covariates and known events, each beside the baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from fedcarbon import state
from fedcarbon.answers import events, targets, whatif
from fedcarbon.answers.collection import Answers
from fedcarbon.answers.events import BASELINE, Event
from fedcarbon.answers.outlook import outlook
from fedcarbon.answers.whatif_tables import Scenarios, forecast_table, totals_table
from fedcarbon.api import answering
from fedcarbon.api.saved import SHARED, saved_histories, saved_models
from fedcarbon.client.site import Site, SiteFiles
from fedcarbon.common.errors import UserError, choices
from fedcarbon.common.progress import Progress
from fedcarbon.common.wording import listed, quoted
from fedcarbon.conf.algorithms import algorithm_of
from fedcarbon.conf.settings import Settings
from fedcarbon.datasets.countries import identity
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.datasets.stored import fingerprint
from fedcarbon.evaluation import hierarchy
from fedcarbon.evaluation.forecasts import ForecastResult
from fedcarbon.models.base import Forecaster
from fedcarbon.report import whatif_page
from fedcarbon.server.forecasting import SharedModel
from fedcarbon.simulation import gather
from fedcarbon.storage import spreadsheets
from fedcarbon.storage.folder import WORK
from fedcarbon.storage.output import output_folder
from fedcarbon.storage.results import Run
from fedcarbon.training.threads import one_thread

Plans = Mapping[str, Sequence[Event]]  # by scenario


def what_if(settings: Settings, scenarios: Any, progress: Progress) -> Run:
    """Forecasts from the saved run's own model and data, as it stands and under each of the `scenarios`."""
    run = Run(Path(str(settings.run)))
    if settings.output and Path(settings.output).expanduser().resolve().is_relative_to(run.folder.resolve()):
        raise UserError(f"output={settings.output} is the saved run or inside it; choose a new folder")
    models = saved_models(run.folder)
    series = {name: one for name, one in saved_histories(run.folder).items() if name in models}
    if not series:
        raise UserError(f"run={settings.run} holds no site's data; use the folder that has `sites/`")
    horizon = state.load(run.folder / SHARED, SharedModel).task.horizon
    plans = {name: _checked(name, plan, series, settings, horizon) for name, plan in events.load(scenarios).items()}
    every = [event for plan in plans.values() for event in plan]
    needed = {name for name, one in series.items() if any(whatif.applies(event, one) for event in every)}
    needed |= {*hierarchy.members(settings.hierarchy)}
    sites = {name: one for name, one in series.items() if name in needed}
    job = replace(settings.job, by_part=any(event.part for event in every))
    config = {
        "run": settings.run,
        "scenarios": {
            name: [{key: value for key, value in asdict(event).items() if value not in (None, ())} for event in plan]
            for name, plan in plans.items()
        },
        "targets": settings.targets,
    }
    facts = fingerprint(list(sites.values())), config, asdict(job)
    with output_folder("whatif", settings.output, *facts) as draft, one_thread():
        scratch, model, forecasters, screened = draft.folder / WORK / "baseline", algorithm_of(job).model, {}, {}
        for done, (name, one) in enumerate(sites.items()):
            progress("baseline", done / len(sites))
            site, forecasters[name] = Site(one, SiteFiles(scratch, name)), model.restore(models[name].forecaster)
            site.forecast(forecasters[name], job, models[name].errors)
            screened[name] = site.screening.settled()
        gather.reconcile(scratch, list(sites), settings.hierarchy)
        baseline = answering.collect(scratch, replace(settings, run=None), list(sites.values()), {})
        found = {BASELINE: baseline}
        for done, (name, plan) in enumerate(plans.items()):
            progress("scenarios", done / len(plans))
            found[name] = _answers(_results(plan, baseline, forecasters, screened, settings), baseline, settings)
        _write(draft.folder, found)
        info = {"data": run.info["data"] | {"notes": []}, "quantiles": job.quantiles, "notes": _notes(found)}
        draft.info = info | whatif_page.write(draft.report, info, found, plans)
        answering.write_workbook(draft.folder, list(draft.info["said"].items()))
        draft.config = config
    return Run(draft.target)


def _checked(
    name: str, plan: Sequence[Event], series: Mapping[str, SiteSeries], settings: Settings, horizon: int
) -> list[Event]:
    """The events with their sites named as the run names them. One that would change nothing is refused."""
    known = {identity(site): site for site in series} | {site: site for site in series}
    checked = []
    for written in plan:
        event = replace(
            written, sites=tuple(known.get(site, known.get(identity(site), site)) for site in written.sites)
        )
        if mistake := _mistake(event, series, settings.hierarchy, horizon):
            raise UserError(f"scenario {quoted(name)}: {mistake}")
        checked.append(event)
    return checked


def _mistake(event: Event, series: Mapping[str, SiteSeries], parents: hierarchy.Hierarchy, horizon: int) -> str | None:
    for site in event.sites:
        if site in parents:
            return f"{site} is the sum of {listed(parents[site])}; name those of them that the event is for"
        if site not in series:
            return f"{site!r} is not a site of this run; {choices(site, sorted(series))}"
    chosen = [series[site] for site in event.sites or series]
    touched = [one for one in chosen if whatif.applies(event, one)]
    if not touched or (event.sites and len(touched) < len(chosen)):
        lacking = next(one for one in chosen if not whatif.applies(event, one))
        if event.part:
            fix = choices(event.part, lacking.parts.columns) if len(lacking.parts.columns) else "leave out part"
            return f"{lacking.name} has no part {event.part!r}; {fix}"
        fix = (
            choices(str(event.covariate), lacking.future.columns)
            if len(lacking.future.columns)
            else "name it in data.future in a new run"
        )
        return f"{lacking.name} has no covariate {event.covariate!r} that is known ahead; {fix}"
    if not any(whatif.leads_in(event, one, horizon).any() for one in touched):
        first, last = touched[0].times(horizon)[[-horizon, -1]]
        fix = "move its dates, or start a run with a longer horizon"
        return f"the event lies outside the forecast, which is from {first:%Y-%m-%d} to {last:%Y-%m-%d}; {fix}"
    return None


def _results(
    plan: Sequence[Event],
    baseline: Answers,
    forecasters: Mapping[str, Forecaster],
    screened: Mapping[str, SiteSeries],
    settings: Settings,
) -> dict[str, ForecastResult]:
    """The forecasts that one scenario changes: those of its sites, and of each parent that holds one of them."""
    before, after = baseline.forecasts, {}
    for name, series in screened.items():
        own = [event for event in plan if whatif.applies(event, series)]
        if own and name not in settings.hierarchy:
            after[name] = whatif.under(before[name], whatif.effect_of(own, forecasters[name], series, before[name]))
    for sums in hierarchy.split(settings.hierarchy, screened):
        for whole, members in sums.items():
            if changed := [(before[name], after[name]) for name in members if name in after]:
                after[whole] = whatif.of_sum(before[whole], changed)
    return after


def _answers(results: Mapping[str, ForecastResult], baseline: Answers, settings: Settings) -> Answers:
    wanted, frequency = (
        targets.by_site(settings.targets, results),
        next(iter(baseline.timelines.values())).series.frequency,
    )
    outlooks = [
        outlook(results[one.site], one.reasons, frequency, wanted.get(one.site), bool(settings.until))
        for one in baseline.outlooks
        if one.site in results
    ]
    return Answers(outlooks, results, baseline.timelines)


def _write(folder: Path, found: Scenarios) -> None:
    tables: dict[str, pd.DataFrame] = {
        "forecast": forecast_table(found),
        "totals": totals_table(found),
        "recent": found[BASELINE].recent(),
    }
    for name, table in tables.items():
        spreadsheets.write(table, folder / f"{name}.csv")


def _notes(found: Scenarios) -> list[str]:
    before = found[BASELINE].forecasts
    return [
        f"{name} changes nothing. If it sets a covariate, the model does not respond to that one"
        for name, answers in found.items()
        if name != BASELINE
        and all((one.band.point == before[site].band.point).all() for site, one in answers.forecasts.items())
    ]
