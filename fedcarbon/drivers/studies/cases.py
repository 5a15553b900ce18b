"""What the studies share: cases of `regress` settings, and their leaderboards beside the published figures."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import pandas as pd

from fedcarbon.conf.settings import Tree, merge
from fedcarbon.drivers.results import Summary
from fedcarbon.drivers.settings import RegressSettings, parse


@dataclass(frozen=True)
class Case:
    """A table, a target and a split. Each has a leaderboard of its own."""

    settings: Tree = field(default_factory=dict)
    published: dict[str, dict[str, float]] = field(default_factory=dict)  # by contender and measure

    def beside(self, board: pd.DataFrame) -> pd.DataFrame:
        published = pd.DataFrame(self.published).T.add_prefix("published_")
        return board.join(published, on="name") if self.published else board


@dataclass(frozen=True, kw_only=True)
class Study:
    title: str
    purpose: str
    cases: dict[str, Case]
    settings: Tree = field(default_factory=dict)
    citation: str | None = None

    def layered(self, *layers: Tree) -> RegressSettings:
        """Its settings under these changes. One that takes the tuner away takes its trials too."""
        tree = reduce(merge, [{}, self.settings, *layers])
        return parse(tree if tree.get("tuner") else {key: value for key, value in tree.items() if key != "trials"})

    def record(self, summary: Summary, notes: list[str]) -> dict[str, Any]:
        """For `run.json`."""
        about = {"title": self.title, "purpose": self.purpose, "citation": self.citation, "notes": notes}
        return about | {"summary": [*summary, f"Please cite: {self.citation}"] if self.citation else summary}


def stacked(tables: Mapping[Any, pd.DataFrame], *keys: str) -> pd.DataFrame:
    """One table, whose first columns say which each row is from."""
    return pd.concat(tables, names=keys).reset_index(keys).reset_index(drop=True)
