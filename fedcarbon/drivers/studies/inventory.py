"""A stored study of an inventory: regressors of its total and sectors under each split, and then its scenarios."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any

import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.progress import Progress
from fedcarbon.common.validation import validate
from fedcarbon.conf.settings import Tree
from fedcarbon.drivers import reading
from fedcarbon.drivers.evaluation import Evaluation
from fedcarbon.drivers.page import fair, table
from fedcarbon.drivers.results import Regression, writing
from fedcarbon.drivers.scenarios import page
from fedcarbon.drivers.scenarios.settings import ScenarioSettings
from fedcarbon.drivers.scenarios.work import outlook_of
from fedcarbon.drivers.settings import RegressSettings, resolved
from fedcarbon.drivers.studies.cases import TableStudy, evaluate_all, stacked
from fedcarbon.experiments.studies import with_changes
from fedcarbon.job import Names
from fedcarbon.report.page import render


@dataclass(frozen=True, kw_only=True)
class InventoryStudy(TableStudy):
    """A study of an inventory's total and sectors. Its cases' published figures are for the total."""

    scenarios: Any
    sectors: Names = ()
    tuning: Tree = field(default_factory=dict)  # further settings for the total


def inventory(stored: Tree, given: Tree, frame: pd.DataFrame | None, progress: Progress) -> Regression:
    """Runs the study: `regress` for each case and target, and `scenario` for the total."""
    stored, given = with_changes(stored, given, ["cases", "sectors", "scenarios"])
    study = validate(InventoryStudy, stored)
    plans = _plans(study, given)
    first = next(iter(plans.values()))
    if first.mode:
        raise UserError("this study is of one site, so it takes no mode=; leave it out")
    shared = {key.name: getattr(first, key.name) for key in fields(ScenarioSettings) if hasattr(first, key.name)}
    outlook = outlook_of(ScenarioSettings(**shared, sectors=study.sectors, scenarios=study.scenarios), frame)

    config = {"study": asdict(study), "settings": resolved(first)}
    with writing("benchmark", config, first.output, [outlook.history.table, outlook.drivers], resumable=True) as draft:
        jobs = {key: (reading.read(settings, frame), settings) for key, settings in plans.items()}
        done = evaluate_all(jobs, draft.folder, progress)
        ranked = {}
        for key, settings in plans.items():
            board = done[key].leaderboard.sort_values("mape", kind="stable")
            ranked[key] = study.cases[key[0]].beside(board) if settings.target == first.target else board
        board = stacked(ranked, "case", "target")
        boards = [_shown(case, rows, done[case, str(first.target)]) for case, rows in board.groupby("case", sort=False)]
        notes = [*dict.fromkeys([*outlook.notes, *(note for one in done.values() for note in one.notes)])]
        shown: dict[str, Any] = page.context(outlook) | {"study": study, "boards": boards}
        render("inventory.html", draft.report, notes=notes, citation=study.citation, **shown)
        summary = [*(one[key] for one in boards for key in ("verdict", "table")), *page.summary(outlook)]
        by_split = stacked({key: one.by_split for key, one in done.items()}, "case", "target")
        draft.tables |= {"leaderboard": board, "splits": by_split, **outlook.tables}
        draft.info |= study.record(summary, notes)
    return Regression(draft.target)


def _plans(study: InventoryStudy, given: Tree) -> dict[tuple[str, str], RegressSettings]:
    """The settings for each case and target, the total first."""
    plans = {}
    for name, case in study.cases.items():
        total = study.layered({} if "tuner" in given else study.tuning, case.settings, given)
        plans[name, str(total.target)] = total
        plans |= {(name, sector): study.layered(case.settings, given, {"target": sector}) for sector in study.sectors}
    return plans


def _shown(case: Any, rows: pd.DataFrame, total: Evaluation) -> dict[str, Any]:
    own = rows[rows["target"] == rows["target"].iloc[0]]
    row = fair(own, own["name"].iloc[0])
    picks = total.by_split.loc[total.by_split["name"] == row["name"], "model"].value_counts()
    who = ", ".join(f"{name} in {count}" if picks.sum() > 1 else str(name) for name, count in picks.items())
    verdict = f"On {case}, the model chosen within the training rows ({who}) has a MAPE of {row['mape']:.2f}%."
    published = own.get("published_mape", pd.Series()).dropna()
    if len(published):
        verdict += f" The published best is {published.min():g}%."
    errors = rows.pivot(index="name", columns="target", values="mape").loc[own["name"], rows["target"].unique()]
    return {
        "name": case,
        "verdict": verdict,
        "table": table(own),
        "errors": errors.reset_index(names="Model"),
    }
