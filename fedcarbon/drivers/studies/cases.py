"""What the studies share: cases of `regress` settings, and their leaderboards beside the published figures."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import Any

import pandas as pd

from fedcarbon import __version__
from fedcarbon.common.progress import Progress
from fedcarbon.conf.settings import Tree, merge
from fedcarbon.drivers import splits
from fedcarbon.drivers.evaluation import Evaluation, SplitResult, evaluate, trainer
from fedcarbon.drivers.examples import Examples
from fedcarbon.drivers.results import Summary, digests
from fedcarbon.drivers.settings import RegressSettings, parse, resolved
from fedcarbon.experiments.runner import Runner
from fedcarbon.state import digest


@dataclass(frozen=True)
class TableCase:
    """A table, a target and a split. Each has a leaderboard of its own."""

    settings: Tree = field(default_factory=dict)
    published: dict[str, dict[str, float]] = field(default_factory=dict)  # by contender and measure

    def beside(self, board: pd.DataFrame) -> pd.DataFrame:
        published = pd.DataFrame(self.published).T.add_prefix("published_")
        return board.join(published, on="name") if self.published else board


@dataclass(frozen=True, kw_only=True)
class TableStudy:
    """A stored study on tables: its cases, and the `regress` settings that they share."""

    title: str
    purpose: str
    cases: dict[str, TableCase]
    settings: Tree = field(default_factory=dict)
    citation: str | None = None

    def layered(self, *layers: Tree) -> RegressSettings:
        """The study's settings with these changes. A change that removes the tuner removes `trials` too."""
        tree = reduce(merge, [{}, self.settings, *layers])
        return parse(tree if tree.get("tuner") else {key: value for key, value in tree.items() if key != "trials"})

    def record(self, summary: Summary, notes: list[str]) -> dict[str, Any]:
        """The study's entries in `run.json`."""
        about = {"title": self.title, "purpose": self.purpose, "citation": self.citation, "notes": notes}
        return about | {"summary": [*summary, f"Please cite: {self.citation}"] if self.citation else summary}


@dataclass(frozen=True)
class CaseResult:
    """The part of an `Evaluation` that takes training, and so is cached."""

    trials: list[SplitResult]
    notes: list[str]


def evaluate_all(
    cases: Mapping[tuple[str, str], tuple[Examples, RegressSettings]], folder: Path, progress: Progress
) -> dict[tuple[str, str], Evaluation]:
    """Evaluates each table under its settings, caching in the output `folder`. The results hold no trained models."""
    keys = {
        name: digest([__version__, digests(examples.frames()), resolved(replace(settings.anywhere(), output=None))])
        for name, (examples, settings) in cases.items()
    }
    jobs = {keys[name]: case for name, case in cases.items()}
    results = Runner(CaseResult, folder, progress, len(jobs), "cases").run(_evaluate, jobs)
    evaluations = {}
    for name, (examples, settings) in cases.items():
        result = results[keys[name]]
        rule, outer = splits.rule_of(examples, settings), splits.outer(examples, settings)
        evaluations[name] = Evaluation(examples, rule, outer, result.trials, {}, result.notes)
    return evaluations


def _evaluate(case: tuple[Examples, RegressSettings], workers: object, progress: Progress) -> CaseResult:
    examples, settings = case
    with trainer(settings) as train:
        evaluation = evaluate(examples, settings, train, progress)
    return CaseResult(evaluation.trials, evaluation.notes)


def stacked(tables: Mapping[Any, pd.DataFrame], *keys: str) -> pd.DataFrame:
    """One table, whose first columns say which each row is from."""
    return pd.concat(tables, names=keys).reset_index(keys).reset_index(drop=True)
