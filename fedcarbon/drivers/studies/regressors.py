"""A stored study of regressors: `regress` under several settings, beside the published figures."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.progress import Progress
from fedcarbon.common.validation import validate
from fedcarbon.conf.settings import Tree
from fedcarbon.datasets.tables.table import UnusableTable
from fedcarbon.drivers import page, reading
from fedcarbon.drivers.evaluation import CHOSEN, sampled
from fedcarbon.drivers.examples import Examples
from fedcarbon.drivers.regression import description
from fedcarbon.drivers.results import Regression, writing
from fedcarbon.drivers.settings import RegressSettings, resolved
from fedcarbon.drivers.studies.cases import TableStudy, evaluate_all, stacked
from fedcarbon.experiments.studies import with_changes
from fedcarbon.report.page import render


@dataclass(frozen=True, kw_only=True)
class RegressorStudy(TableStudy):
    """A stored comparison of regressors on one or more tables."""

    arms: dict[str, Tree] = field(default_factory=dict)  # further contenders in each case: changes to the settings


def compare(stored: Tree, given: Tree, frame: pd.DataFrame | None, progress: Progress) -> Regression:
    """Runs the study. A case whose table is not at `data.path` is left out, with a note."""
    stored, given = with_changes(stored, given, ["cases", "arms"])
    study, output = validate(RegressorStudy, stored), given.pop("output", None)
    plans = {
        name: {arm: study.layered(case.settings, given, changes) for arm, changes in {"": {}, **study.arms}.items()}
        for name, case in study.cases.items()
    }
    tables, notes = _read({name: arms[""] for name, arms in plans.items()}, frame)
    config = {name: {arm or "main": resolved(one) for arm, one in plans[name].items()} for name in tables}
    frames = [part for examples in tables.values() for part in examples.frames()]

    with writing("benchmark", config, output, frames, resumable=True) as draft:
        jobs = {(name, arm): (tables[name], settings) for name in tables for arm, settings in plans[name].items()}
        done = evaluate_all(jobs, draft.folder, progress)
        cases, boards, by_split = {}, {}, {}
        for name in tables:
            arms = {arm: done[name, arm] for arm in plans[name]}
            cases[name] = description(arms[""], plans[name][""])
            selectors = {arm: settings.selector.name for arm, settings in plans[name].items() if settings.selector}
            cases[name]["facts"] = {selector: arms[arm].trials[0].facts for arm, selector in selectors.items()}
            notes += [note for one in arms.values() for note in one.notes] + cases[name].pop("notes")
            board = pd.concat(_named(one.leaderboard, arm) for arm, one in arms.items()).sort_values("rmse")
            boards[name] = study.cases[name].beside(board)
            by_split[name] = pd.concat(_named(one.by_split, arm) for arm, one in arms.items())

        notes = list(dict.fromkeys(notes))
        shown = [_shown(name, cases[name], boards[name], study.arms) for name in cases]
        render("regress_study.html", draft.report, notes=notes, citation=study.citation, study=study, cases=shown)
        summary = [part for one in shown for part in (f"{one['name']}: {one['setup']}", one["table"], one["verdict"])]
        draft.tables |= {"leaderboard": stacked(boards, "case"), "splits": stacked(by_split, "case")}
        draft.info |= study.record(summary, notes) | {"cases": cases}
    return Regression(draft.target)


def _read(cases: dict[str, RegressSettings], frame: pd.DataFrame | None) -> tuple[dict[str, Examples], list[str]]:
    tables, faults = {}, {}
    for name, settings in cases.items():
        try:
            examples = sampled(reading.read(settings, frame), settings)
            tables[name] = replace(examples, notes=tuple(n for n in examples.notes if not n.startswith("Skipped")))
        except UnusableTable:
            faults[name] = f"no table at data.path has the column {settings.target!r}"
    if not tables:
        raise UserError(f"{next(iter(faults.values()))}; give the study's data, or name the column with target=")
    return tables, [f"Left out the case {name}: {fault}" for name, fault in faults.items()]


def _named(table: pd.DataFrame, arm: str) -> pd.DataFrame:
    """Adds an arm's name to its models' names, and drops its chosen contender."""
    return table[table["name"] != CHOSEN].assign(name=lambda own: own["name"] + f" ({arm})") if arm else table


def _shown(name: str, case: dict[str, Any], board: pd.DataFrame, arms: Iterable[str]) -> dict[str, Any]:
    row = page.fair(board, board["name"].iloc[0])
    who = (
        "the model chosen within the training rows"
        if row["name"] == CHOSEN
        else f"the best on test rows, {row['name']},"
    )
    scores = f"an RMSE of {page.spread(row, 'rmse')} and an R2 of {page.spread(row, 'r2')}"
    firsts = [board[board["name"].str.endswith(f" ({arm})")].iloc[0] for arm in arms]
    bests = [f"{page.spread(first, 'rmse')} for {first['name']}" for first in firsts]
    variants = f" The least RMSE of each variant is {', '.join(bests)}." if bests else ""
    curves = [page.curve(facts, f"Elimination: {selector}") for selector, facts in case["facts"].items()]
    return case | {
        "name": name,
        "setup": page.setup(case),
        "verdict": f"In the case {name}, {who} has {scores}.{variants}",
        "table": page.table(board),
        "charts": [page.errors(board), *curves],
    }
