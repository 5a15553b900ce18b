"""The runs that a study calls for: each contender in each case, with each seed and fold."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import product

from fedcarbon import __version__
from fedcarbon.aggregation.stage import ROUNDS, Stage
from fedcarbon.common.errors import UserError, choices
from fedcarbon.conf import catalog, objects
from fedcarbon.conf.algorithms import algorithm_of, code_of
from fedcarbon.conf.conditions import Conditions
from fedcarbon.conf.machines import MACHINE_KEYS
from fedcarbon.conf.settings import GROUPS, Settings, Tree, merge, parse, resolved
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.experiments.benchmark.study import BenchmarkStudy
from fedcarbon.experiments.benchmark.tasks import BenchmarkTask
from fedcarbon.job import Choice, Job, Task
from fedcarbon.models.base import Model
from fedcarbon.state import digest

NAIVE = "naive"
BASELINE_MODELS, _BASELINE_MODES = (NAIVE, "arima"), ("local", "centralized")
_COMMON = (
    *("data", "partition", "test_start", "test_end", "horizon", "totals", "seed", "hierarchy"),
    *("output", "log", "run", *MACHINE_KEYS),
)


@dataclass(frozen=True)
class Cell:
    """One run of a benchmark: a contender in one case, with one seed and fold."""

    task: BenchmarkTask
    name: str
    settings: Settings
    scored: tuple[str, ...]
    network: bool
    leaks: bool = False

    @cached_property
    def key(self) -> str:
        """A hash that is equal for cells that give the same results, in any case or study."""
        return digest([self.purpose, code_of(self.settings)])[:32]

    @cached_property
    def purpose(self) -> str:
        """A hash of the data and settings. Unlike `key`, it stays the same when the code is edited."""
        settings = resolved(replace(self.settings.anywhere(), data=DataSettings(), output=None))
        for group in GROUPS:
            settings[group].pop(objects.OBJECT, None)
        return digest([__version__, self.task.fingerprint, settings, self.network, self.leaks, self.refusal])

    @property
    def stages(self) -> tuple[Stage, ...]:
        return _stages(algorithm_of(self.settings).model, self.task)

    @cached_property
    def refusal(self) -> str:
        """Why the cell cannot run, as far as that is known beforehand; empty if it can."""
        algorithm = algorithm_of(self.settings)
        contributors = len(algorithm.contributors(site.name for site in self.task.panel.sites))
        try:
            algorithm.model.check()
            if ROUNDS in self.stages:
                algorithm.check(contributors)
                algorithm.check_rounds()
                algorithm.strategy.check(algorithm.sample_size(contributors))
        except UserError as refusal:
            return str(refusal)
        return ""

    @property
    def rounds(self) -> int:
        return self.settings.rounds + algorithm_of(self.settings).strategy.finetune if ROUNDS in self.stages else 0


def cells(study: BenchmarkStudy, task: BenchmarkTask) -> list[Cell]:
    """Lists the runs that the study calls for in one case."""
    contenders = _contenders(study, task)
    only = study.cases[task.name].only
    for name in (study.reference, *study.before_after, *only):
        if name not in contenders:
            fix = f"set reference=, before_after= or a case's only: {choices(name, contenders)}"
            raise UserError(f"no contender is called {name!r}; {fix}")
    _check_options(task.settings, contenders)
    always = (study.reference, *study.before_after, *BASELINE_MODELS, *_BASELINE_MODES)
    contenders = {name: changes for name, changes in contenders.items() if not only or name in (*only, *always)}
    made = []
    seeds = study.seeds or [task.settings.get("seed", Job.seed)]
    for seed, fold, (name, changes) in product(seeds, task.folds or [()], contenders.items()):
        tree = task.settings | {"seed": seed} | ({"holdout": fold} if fold else {})
        settings = parse(merge(tree, changes) | {group: _entry(tree, group, changes) for group in GROUPS})
        made.append(Cell(task, name, _effective(settings), fold or task.scored, study.network))
    return made + (_leaking(made) if study.leak else [])


def _leaking(honest: list[Cell]) -> list[Cell]:
    """A twin of each decomposing cell, which decomposes the whole series before it is split."""
    from fedcarbon.models.windowed.tabular import Tabular

    models = [(cell, algorithm_of(cell.settings).model) for cell in honest if cell.settings.mode != "federated"]
    twins = [cell for cell, model in models if isinstance(model, Tabular) and model.decomposition]
    if not twins:
        raise UserError("leak=true needs a local elm, svr, lssvm or random_forest with model.decomposition; add one")
    return [replace(cell, name=f"{cell.name} (whole series)", leaks=True) for cell in twins]


def _contenders(study: BenchmarkStudy, task: BenchmarkTask) -> dict[str, Tree]:
    """Changes to the case's settings, by the name that they get in the leaderboard."""
    made = _listed(study, task)
    for mode in _BASELINE_MODES:
        made.setdefault(mode, {"mode": mode})
    for name in BASELINE_MODELS:
        made.setdefault(name, {"model": {"name": name}})
    for name, changes in study.cells.items():
        if name in made:
            raise UserError(f"two contenders are both called {name!r}; rename the one in cells")
        if fixed := [key for key in changes if key in _COMMON]:
            raise UserError(f"cell {name!r} sets {fixed[0]}, which all cells must share; set it for a case instead")
        made[name] = merge({}, changes)
    return made


def _listed(study: BenchmarkStudy, task: BenchmarkTask) -> dict[str, Tree]:
    """Each of the study's models under each of its strategies, and in the model's other modes."""
    tree = task.settings
    made: dict[str, Tree] = {}
    usual: dict[str, Tree] = {} if study.cells else {_entry(tree, "strategy", {})["name"]: {}}
    strategies = dict(_labelled("strategy", study.strategies)) or usual
    models = dict(_labelled("model", study.models)) or {_entry(tree, "model", {})["name"]: {}}
    for label, entry in models.items():
        model = algorithm_of(parse({"model": _entry(tree, "model", {"model": entry})})).model
        prefix = f"{label}/" if len(models) > 1 else ""
        if ROUNDS in _stages(model, task):
            made |= {prefix + name: {"model": entry, "strategy": strategy} for name, strategy in strategies.items()}
        else:
            made[label] = {"model": entry}  # in the first of its modes
        others = model.modes[1:]
        if others and "local" not in made:
            # The first such model's baselines keep their plain names, which is where `reference` looks for them.
            prefix, others = "", _BASELINE_MODES
        made |= {prefix + mode: {"model": entry, "mode": mode} for mode in others}
    return made


def _labelled(group: str, entries: tuple) -> Iterator[tuple[str, Tree]]:
    """Each entry with its name in the leaderboard. Objects that differ only in their code are numbered."""
    taken: Counter[str] = Counter()
    for given in entries:
        entry = given if isinstance(given, dict) else {"name": str(given)}
        if "name" not in entry:
            raise UserError(f"the {group} {given} has no name; write {{name:NAME,option:value}}")
        options = {key: value for key, value in entry.items() if key != "name"}
        supplied = options.pop(objects.OBJECT, None)
        if isinstance(supplied, objects.Supplied):
            options = objects.options_of(supplied.value, changed_only=True) | options
        label = " ".join([str(entry["name"]), *(f"{key}={value}" for key, value in options.items())])
        if supplied:
            taken[label] += 1
        yield f"{label} ({taken[label]})" if taken[label] > 1 else label, entry


def _entry(tree: Tree, group: str, changes: Tree) -> Tree:
    """A contender's entry of a group. An option that was set for all goes to those that take it."""
    shared = tree.get(group) or {}
    own = changes.get(group) or {}
    usual = {key: shared[key] for key in ("name", objects.OBJECT) if key in shared and "name" not in own}
    entry = {"name": getattr(Settings(), group).name} | usual | own
    if objects.OBJECT in entry:
        supplied = catalog.build(group, Choice(entry["name"], {objects.OBJECT: entry[objects.OBJECT]}))
        takes = set(objects.options_of(supplied))
    else:
        takes = {field.name for field in fields(catalog.kind(group, entry["name"]))}
    return {key: value for key, value in shared.items() if key in takes} | entry


def _check_options(tree: Tree, contenders: dict[str, Tree]) -> None:
    """Refuses an option that no contender takes."""
    for group in GROUPS:
        entries = [_entry(tree, group, changes) for changes in contenders.values()]
        shared = {key: value for key, value in (tree.get(group) or {}).items() if key != objects.OBJECT}
        idle = {key: value for key, value in shared.items() if not any(key in entry for entry in entries)}
        if idle:
            catalog.build(group, Choice.given(entries[0] | idle, Choice("")))


def _stages(model: Model, task: BenchmarkTask) -> tuple[Stage, ...]:
    frequency = task.panel.sites[0].frequency
    return model.stages(Task(frequency, frequency.horizon))


def _effective(settings: Settings) -> Settings:
    """Resets the settings that cannot matter, so that equal cells run once, and evens the training budget."""
    settings = replace(settings, mode=algorithm_of(settings).mode)
    if not settings.conditions.faulty:
        calm = replace(settings.conditions, fault=Conditions.fault, fault_size=Conditions.fault_size)
        settings = replace(settings, conditions=calm)
    if settings.mode != "federated":
        holdout = () if settings.mode == "local" else settings.holdout
        conditions = settings.conditions.without_exchange()
        settings = replace(settings, strategy=Job().strategy, privacy=Job().privacy, compression=Job().compression)
        return replace(settings, participation=1.0, holdout=holdout, conditions=conditions)
    finetune = algorithm_of(settings).strategy.finetune
    if finetune >= settings.rounds:
        raise UserError(f"here strategy.finetune={finetune} counts towards rounds={settings.rounds}; raise rounds")
    return replace(settings, rounds=settings.rounds - finetune)
