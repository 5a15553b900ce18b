"""What a benchmark is to compare: a stored study from `conf/experiment`, with the user's changes."""

from dataclasses import dataclass, field, fields
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt

from fedcarbon.common.errors import UserError
from fedcarbon.common.validation import check_keys, validate
from fedcarbon.conf import catalog
from fedcarbon.conf.settings import Settings, Tree, merge
from fedcarbon.experiments.studies import stored_study, with_changes
from fedcarbon.job import Distinct, Listed, Names

DATASETS = "experiment/datasets"
Entries = Annotated[tuple[Any, ...], Listed]
Seeds = Annotated[tuple[NonNegativeInt, ...], Field(min_length=1), Listed, Distinct]
_NOT_HERE = {
    "mode": "a benchmark always runs all three modes",
    "run": "a benchmark trains afresh",
    "hierarchy": "a benchmark scores each site's own forecast",
    "targets": "a benchmark only backtests",
}


@dataclass(frozen=True)
class BenchmarkCase:
    """Data and settings on which all the cells meet. Each case has a leaderboard of its own."""

    dataset: str | None = None  # the public data that it is meant for
    defaults: Tree = field(default_factory=dict)  # settings that the user may change
    settings: Tree = field(default_factory=dict)  # those that make it the case that it is
    sites: Names = ()  # those that take part; by default all
    scored: Names = ()  # those whose errors count; by default all
    only: Names = ()  # the contenders that run in it, beside the baselines and the reference; by default all
    folds: Annotated[int, Field(ge=2)] | None = None  # each site is then scored in the run that held it out


@dataclass(frozen=True)
class BenchmarkStudy:
    """The contenders and cases of a benchmark, and how its report shows them."""

    title: str = "Benchmark"
    purpose: str = ""
    settings: Tree = field(default_factory=dict)
    strategies: Entries = ()  # each a name, or a name with options
    models: Entries = ()
    cells: dict[str, Tree] = field(default_factory=dict)  # further contenders: changes to the settings, by name
    cases: dict[str, BenchmarkCase] = field(default_factory=lambda: {"all": BenchmarkCase()})
    seeds: Seeds | None = None
    reference: str = "local"  # the contender that the others are measured against
    network: bool = True  # whether to score the shared network on its own as well
    leak: bool = False  # whether each contender that decomposes gets a twin, which decomposes the whole series first
    against: str | None = None  # a numeric setting to plot the error against
    before_after: Names = ()  # contenders whose forecasts are drawn against the actual values
    published: dict[str, tuple[float, float, float]] = field(default_factory=dict)  # least, mean and most at lead 1


def with_entries(given: Tree) -> Tree:
    """The user's keys, with each object among the contenders turned into its settings."""
    tree = dict(given)
    for key, group in ("strategies", "strategy"), ("models", "model"):
        if tree.get(key) is not None:
            listed = tree[key] if isinstance(tree[key], list | tuple) else [tree[key]]
            tree[key] = [one if isinstance(one, str | dict | int) else catalog.entry_for(group, one) for one in listed]
    if isinstance(tree.get("cells"), dict):
        tree["cells"] = {name: merge({}, one) if isinstance(one, dict) else one for name, one in tree["cells"].items()}
    return tree


def compose(given: Tree) -> tuple[BenchmarkStudy, Tree]:
    """Returns the study with the user's changes, and those of the user's keys that are settings of a run."""
    own = [field.name for field in fields(BenchmarkStudy) if field.name != "settings"]
    if idle := [key for key in given if key in _NOT_HERE]:
        raise UserError(f"{idle[0]}= does not apply, since {_NOT_HERE[idle[0]]}; leave it out")
    of_a_run = [field.name for field in fields(Settings) if field.name not in _NOT_HERE]
    check_keys(given, ["experiment", *own, *of_a_run])
    stored = stored_study(given.get("experiment"))
    if "seed" in given:
        stored.pop("seeds", None)
    tree, settings = with_changes(stored, given, own)
    settings.pop("experiment", None)
    if tree.get("cases"):
        tree["cases"] = {name: _on_dataset(case) for name, case in tree["cases"].items()}
        if "cases" not in given or not isinstance(given["cases"], dict):
            # Contenders that the user chooses run in all the study's cases.
            chosen = {"only": ()} if given.keys() & {"strategies", "models", "cells"} else {}
            tree["cases"] = {
                name: case | chosen if isinstance(case, dict) else case for name, case in tree["cases"].items()
            }
    else:
        tree.pop("cases", None)
    return validate(BenchmarkStudy, tree), settings


def _on_dataset(case: Any) -> Any:
    """Fills a case in with its data set's usual test window."""
    if not isinstance(case, dict) or case.get("dataset") not in catalog.entries(DATASETS):
        return case
    return catalog.entry(DATASETS, case["dataset"]) | case
