"""A benchmark's folder: its tables, `config.yaml`, `run.json` and the report."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import pandas as pd

from fedcarbon.conf import files
from fedcarbon.conf.settings import Settings, Tree, resolved
from fedcarbon.evaluation.anomalies import panel_notes
from fedcarbon.evaluation.tables import anomaly_table
from fedcarbon.experiments.benchmark import latex
from fedcarbon.experiments.benchmark.standings import Standings
from fedcarbon.experiments.benchmark.study import BenchmarkStudy
from fedcarbon.report import benchmark_page
from fedcarbon.storage.output import Draft


def write(draft: Draft, study: BenchmarkStudy, cases: Sequence[Standings], given: Tree) -> None:
    """Writes the report, and hands the tables and records to `draft`. `given` holds the user's keys."""
    tables = {
        "leaderboard": [case.leaderboard for case in cases],
        "sites": [case.by_site.assign(leaks=case.by_site["name"].isin(case.leaking)) for case in cases],
        "comparisons": [case.pairs for case in cases],
        "runs": [case.runs for case in cases],
        "history": [case.history for case in cases],
    }
    for name, parts in tables.items():
        draft.tables[name] = pd.concat(
            part.assign(case=case.task.name) for part, case in zip(parts, cases, strict=True)
        )
    draft.tables["anomalies"] = anomaly_table(site for case in cases for site in case.task.panel.sites)
    draft.info |= _description(study, cases)
    (draft.folder / "leaderboard.tex").write_text(latex.table(cases, draft.info["notes"]), "utf-8")
    benchmark_page.write(draft.report, draft.info, [_shown(study, case) for case in cases])
    contenders = {
        case.task.name: {name: resolved(one.runs[0][0].settings) for name, one in case.contenders.items()}
        for case in cases
    }
    draft.config = {files.GIVEN: files.repeatable(given), "study": asdict(study), "contenders": contenders}


def position(settings: Settings, against: str) -> float | None:
    """The value of a dotted setting; `None` for a baseline, or a contender that has no such number."""
    value: Any = resolved(settings)
    for key in against.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return float(value) if isinstance(value, int | float) and settings.mode == "federated" else None


def _description(study: BenchmarkStudy, cases: Sequence[Standings]) -> dict[str, Any]:
    panels = [case.task.panel for case in cases]
    notes = [f"{case.task.name}: {note}" if len(cases) > 1 else note for case in cases for note in case.notes]
    return {
        "title": study.title,
        "purpose": study.purpose,
        "reference": study.reference,
        "against": study.against,
        "published": study.published,
        "data": {
            "synthetic": any(panel.synthetic for panel in panels),
            "citation": next((panel.citation for panel in panels if panel.citation), None),
            "notes": list(dict.fromkeys(note for panel in panels for note in panel_notes(panel))),
        },
        "cases": {
            case.task.name: {
                "source": case.task.panel.source,
                "fingerprint": case.task.fingerprint,
                "metric": case.metric,
                "sites": len(case.sites),
                "start": case.results[case.reference][0][case.sites[0]].times[0],
                "origins": case.origins,
                "horizon": case.horizon,
                "seeds": len(case.results[case.reference]),
            }
            for case in cases
        },
        "notes": notes,
    }


def _shown(study: BenchmarkStudy, case: Standings) -> benchmark_page.CaseSection:
    ran = {name: case.contenders[name] for name in case.results}
    positions = {name: position(one.runs[0][0].settings, study.against) for name, one in ran.items() if study.against}
    drawn = {name: case.results[name][0] for name in study.before_after if name in ran}
    units = {site.name: site.unit for site in case.task.panel.sites}
    charts = [
        benchmark_page.SiteChart(
            site, one.times, one.actual, {name: run[site].forecast for name, run in drawn.items()}, units[site]
        )
        for site, one in case.results[case.reference][0].items()
        if drawn and site in case.sites
    ]
    losses = {name: one.convergence() for name, one in ran.items()}
    curves = {name: curve for name, curve in losses.items() if len(curve)}
    return benchmark_page.CaseSection(case.task.name, case.leaderboard, case.by_site, curves, positions, charts)
