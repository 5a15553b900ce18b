"""A study's cases, matched with the data that the user brought."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

import pandas as pd

from fedcarbon.common.errors import UserError, choices
from fedcarbon.common.validation import validate
from fedcarbon.conf.partition import PartitionSettings
from fedcarbon.conf.settings import Tree, merge
from fedcarbon.datasets.countries import identity
from fedcarbon.datasets.load import load
from fedcarbon.datasets.series import Panel
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.datasets.stored import fingerprint
from fedcarbon.experiments.benchmark.study import BenchmarkCase, BenchmarkStudy
from fedcarbon.job import Job
from fedcarbon.simulation.partition import partitioned


@dataclass(frozen=True)
class BenchmarkTask:
    """A case with its data."""

    name: str
    settings: Tree
    panel: Panel
    fingerprint: str
    scored: tuple[str, ...]
    folds: tuple[tuple[str, ...], ...]  # the sites that each run holds out; none if the case has no folds


def tasks_of(study: BenchmarkStudy, given: Tree, frame: pd.DataFrame | None) -> list[BenchmarkTask]:
    """Loads the data for each case whose data set is at hand. `given` holds the user's settings of a run."""
    panels: dict[str, Panel] = {}

    def read(tree: Tree) -> Panel:
        settings = _data(tree)
        if repr(settings) not in panels:
            panels[repr(settings)] = load(settings, frame)
        return panels[repr(settings)]

    base = reduce(merge, [{}, study.settings, given])
    sources = _sources(study, _data(base), lambda: read(base))
    made = []
    for name, case in study.cases.items():
        if case.dataset in sources:
            tree = reduce(merge, [{}, study.settings, case.defaults, given, case.settings, sources[case.dataset]])
            made.append(_task(name, case, tree, read(tree)))
    return made


def _data(tree: Tree) -> DataSettings:
    return validate(DataSettings, tree.get("data") or {}, "data.")


def _sources(study: BenchmarkStudy, data: DataSettings, panel: Callable[[], Panel]) -> dict[str | None, Tree]:
    """The data sets that are at hand, known by their files' names or else by their sites; and where each is."""
    wanted = list(dict.fromkeys(case.dataset for case in study.cases.values()))
    path = Path(data.path or "").expanduser()
    files = sorted(path.iterdir()) if data.path and path.is_dir() else [path]
    named_files = {file.name.partition(".")[0]: file for file in files}
    if named_files.keys() & wanted:
        return {name: {"data": {"path": str(file)}} for name, file in named_files.items() if name in wanted}
    if len(wanted) == 1:
        return {wanted[0]: {}}
    if not data.path and data.source == "carbon_monitor" and data.dataset in wanted:
        return {data.dataset: {}}
    present = {identity(site.name) for site in panel().sites}
    for dataset in wanted:
        named = {identity(site) for case in study.cases.values() if case.dataset == dataset for site in case.sites}
        if named and named <= present:
            return {dataset: {}}
    if None not in wanted:
        raise UserError(f"this study is for the data sets {', '.join(map(str, wanted))}; say which it is with cases=")
    return {None: {}}


def _task(name: str, case: BenchmarkCase, tree: Tree, panel: Panel) -> BenchmarkTask:
    taking_part = _named(name, case.sites, [site.name for site in panel.sites])
    panel = replace(panel, sites=tuple(site for site in panel.sites if site.name in taking_part))
    partition = validate(PartitionSettings, tree.get("partition") or {}, "partition.")
    if partition.active:
        job = validate(Job, {key: tree[key] for key in ("test_start", "test_end", "seed") if key in tree})
        panel, test_start = partitioned(panel, partition, job)
        tree, taking_part = tree | {"test_start": test_start}, tuple(site.name for site in panel.sites)
    scored = _named(name, case.scored, taking_part)
    count = min(case.folds or 0, len(scored))
    folds = tuple(scored[fold::count] for fold in range(count))
    return BenchmarkTask(name, tree, panel, fingerprint(panel.sites), scored, folds)


def _named(case: str, wanted: Sequence[str], sites: Sequence[str]) -> tuple[str, ...]:
    """The wanted sites as this data spells them, or all if none is named."""
    spellings = {identity(site): site for site in sites} | {site: site for site in sites}
    found = {name: spellings.get(name) or spellings.get(identity(name)) for name in wanted}
    if missing := [name for name, site in found.items() if site is None]:
        raise UserError(
            f"case {case!r} needs the site {missing[0]!r}, which the data lacks; set data.path to the study's data, "
            f"or name other sites: {choices(missing[0], sites)}"
        )
    return tuple(site for site in sites if not wanted or site in found.values())
