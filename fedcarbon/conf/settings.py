"""The settings of a command on one machine: the job, and where its data and results are."""

import pkgutil
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self

from fedcarbon.common.errors import UserError, choices
from fedcarbon.common.validation import validate
from fedcarbon.conf import catalog, objects
from fedcarbon.conf.clock import ClockSettings
from fedcarbon.conf.conditions import Conditions
from fedcarbon.conf.logs import LogSettings
from fedcarbon.conf.machines import Machines
from fedcarbon.conf.partition import PartitionSettings
from fedcarbon.conf.targets import Targets
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.job import Choice, Job

GROUPS = ("model", "strategy", "privacy", "runtime")
_CONTRACTS = {"model": "fedcarbon.models.base:Model", "strategy": "fedcarbon.strategies.base:Strategy"}
Tree = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Settings(Machines, Job):
    data: DataSettings = field(default_factory=DataSettings)
    conditions: Conditions = field(default_factory=Conditions)
    clock: ClockSettings = field(default_factory=ClockSettings)
    partition: PartitionSettings = field(default_factory=PartitionSettings)
    log: LogSettings = field(default_factory=LogSettings)
    hierarchy: dict[str, tuple[str, ...]] = field(default_factory=dict)
    targets: Targets = field(default_factory=dict)
    output: str | None = None
    run: str | None = None

    def anywhere(self) -> Self:
        """The same settings on the default machines, and without logs."""
        return replace(super().anywhere(), log=LogSettings())

    @property
    def job(self) -> Job:
        return Job(**{field.name: getattr(self, field.name) for field in fields(Job)})


def merge(base: Tree, changes: Tree) -> Tree:
    """A group's entry may be given by its name alone, or as an object. Another entry drops the options of the last."""
    merged = dict(base)
    for key, change in changes.items():
        if key in _CONTRACTS and not isinstance(change, str | dict | None):
            merged[key] = catalog.entry_for(key, change)
            continue
        if key in (*GROUPS, "data") and not isinstance(change, str | dict | None):
            first = "; a frame or a path goes first, without a keyword" * (key == "data")
            raise UserError(f"{key}= takes one name, or keys with their values{first}")
        if key in GROUPS and isinstance(change, str):
            change = {"name": change}
        elif key == "data" and "name" in (change := {"name": change} if isinstance(change, str) else change or {}):
            change = catalog.entry("data", change["name"]) | {k: v for k, v in change.items() if k != "name"}
        old = merged.get(key)
        if isinstance(change, dict) and isinstance(old, dict):
            renamed = key in GROUPS and "name" in old and change.get("name", old["name"]) != old["name"]
            change = change if renamed or (key in _CONTRACTS and objects.OBJECT in change) else old | change
        merged[key] = change
    return merged


def picked(key: str, given: object, stored: Tree) -> Tree:
    """A list picks among the study's own, and a mapping replaces them."""
    if isinstance(given, dict):
        return given
    names = [str(name) for name in (given if isinstance(given, list | tuple) else [given])]
    if unknown := [name for name in names if name not in stored]:
        fix = choices(unknown[0], stored) if stored else "this benchmark has none, so choose an experiment= that has"
        raise UserError(f"{key} names {unknown[0]!r}, which is unknown; {fix}")
    return {name: stored[name] for name in names}


def parse(tree: Tree) -> Settings:
    """Checks every key and value, those of the groups' entries too."""
    tree, defaults = merge({}, tree), Settings()
    tree |= {group: Choice.given(tree.get(group), getattr(defaults, group)) for group in GROUPS}
    if tree.get("targets") not in (None, {}) and not tree.get("totals"):
        tree["totals"] = ("year",)  # a target is for a period
    settings = validate(Settings, tree)
    if settings.privacy.name == defaults.privacy.name and (idle := [*settings.privacy.options]):
        raise UserError(f"privacy.{idle[0]} does nothing with privacy=none; set privacy=dp, secagg or secagg_dp too")
    for group, contract in _CONTRACTS.items():
        if objects.OBJECT not in getattr(settings, group).options:
            catalog.check_contract(group, getattr(settings, group).name, pkgutil.resolve_name(contract))
    for group in GROUPS:
        catalog.build(group, getattr(settings, group))
    return settings


def flattened(tree: Tree, depth: int) -> Tree:
    """The tree with dotted keys, of up to `depth` names. A group's entry stands under the group's own name."""
    flat = {}
    for key, value in tree.items():
        if isinstance(value, dict) and depth > 1:
            for name, item in flattened(value, depth - 1).items():
                flat[key if name == "name" and key in GROUPS else f"{key}.{name}"] = item
        else:
            flat[key] = value
    return flat


def resolved(settings: Settings) -> Tree:
    """The tree that `parse` takes, with every default filled in."""
    tree = asdict(settings)
    for group in GROUPS:
        choice = getattr(settings, group)
        built = catalog.build(group, choice)
        if objects.OBJECT in choice.options:
            options = {objects.OBJECT: choice.options[objects.OBJECT], **objects.options_of(built)}
        else:
            options = asdict(built)
        tree[group] = {"name": choice.name, **options}
    return tree
