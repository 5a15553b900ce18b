"""The settings of `regress`. Nothing heavy is imported here, so a mistyped key is refused at once."""

from dataclasses import asdict, dataclass, field
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from fedcarbon.common.errors import UserError
from fedcarbon.common.validation import validate
from fedcarbon.conf import catalog
from fedcarbon.conf.machines import Machines
from fedcarbon.conf.settings import Tree
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.job import Choice, Name, Names, Share

GROUPS = ("selector", "tuner", "strategy", "privacy", "runtime")
_NEEDS = {"mode": ("strategy", "privacy", "rounds", "participation", "fewest_rows", "runtime"), "tuner": ("trials",)}


@dataclass(frozen=True, kw_only=True)
class TableSettings:
    """Which columns of which table. `data.site` and `data.time` name the rows' site and time."""

    data: DataSettings = field(default_factory=DataSettings)
    target: Name | None = None
    features: Names = ()  # names or globs; by default every other column
    exclude: Names = ()
    categories: Names = ()  # columns whose numbers are only codes

    features_key: ClassVar[str] = "features"  # under which the user named them


@dataclass(frozen=True, kw_only=True)
class RegressSettings(TableSettings, Machines):
    """The settings of `regress`. docs/drivers.md describes each."""

    models: Names = ()  # entries of conf/regressor, or `all`; by default a quick, strong few
    regressor: dict[str, dict[str, Any]] = field(default_factory=dict)  # options, by entry
    rows: Annotated[int, Field(ge=10)] | None = None  # a sample of at most this many is used
    selector: Choice | None = None
    tuner: Choice | None = None
    trials: Annotated[PositiveInt, Field(le=10_000)] = 20  # for each model and split

    split: Literal["grouped", "time", "random"] | None = None  # by default `time` where there is one, else `grouped`
    splits: Annotated[PositiveInt, Field(le=1000)] | None = None
    test_size: Annotated[float, Field(gt=0, le=0.5)] = 0.2
    folds: Annotated[PositiveInt, Field(le=100)] | None = None  # within a split's training rows

    mode: Literal["federated", "local", "centralized"] | None = None
    strategy: Choice = field(default_factory=lambda: Choice("fedavg"))
    privacy: Choice = field(default_factory=lambda: Choice("none"))
    rounds: Annotated[PositiveInt, Field(le=10_000)] = 16
    participation: Share = 1.0
    fewest_rows: PositiveInt = 3  # that a site needs to send a sum, or to name a level

    seed: Annotated[NonNegativeInt, Field(lt=2**31)] = 0  # of the first split; the next has seed + 1
    output: str | None = None


@dataclass(frozen=True, kw_only=True)
class PredictSettings:
    """The settings of `predict`. `run` is the folder that `regress` wrote."""

    run: str
    data: DataSettings = field(default_factory=DataSettings)
    output: str | None = None


def parse(tree: Tree) -> RegressSettings:
    """Checks the user's keys for `regress`, and refuses any that would do nothing."""
    tree = dict(tree)
    for needed, keys in _NEEDS.items():
        idle = [key for key in keys if tree.get(key) is not None and not tree.get(needed)]
        if idle:
            raise UserError(f"{idle[0]}= does nothing without {needed}=; set {needed}= too, or leave it out")
    for group in GROUPS:
        given = tree.pop(group, None)
        if isinstance(given, dict) and given and given.get("name") is None:
            raise UserError(f"{group}.{next(iter(given))} needs {group}= too, to say whose option it is")
        if given:
            tree[group] = Choice.given(given, Choice(""))
    settings = validate(RegressSettings, tree)
    for name in {*settings.models, *settings.regressor} - {"all"}:
        catalog.entry("regressor", name)
    for group in GROUPS:
        choice = getattr(settings, group)
        if choice:
            catalog.entry(group, choice.name)
    return settings


def resolved(settings: RegressSettings) -> Tree:
    """The settings as the tree that `parse` takes, with every default written out."""
    choices = {group: getattr(settings, group) for group in GROUPS if getattr(settings, group)}
    tree = asdict(settings) | {group: {"name": choice.name, **choice.options} for group, choice in choices.items()}
    idle = {key for needed, keys in _NEEDS.items() for key in keys if not tree[needed]}
    return {key: value for key, value in tree.items() if key not in idle}
