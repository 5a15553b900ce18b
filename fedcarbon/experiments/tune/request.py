"""What `tune` is asked: a run's settings, which of them to vary, and how to search."""

from dataclasses import dataclass, field, fields
from functools import cached_property, reduce
from typing import Annotated, Any, Literal

from pydantic import Field

from fedcarbon.aggregation.stage import ROUNDS
from fedcarbon.common.errors import UserError
from fedcarbon.common.frequency import Frequency
from fedcarbon.common.validation import check_keys, validate
from fedcarbon.conf import catalog
from fedcarbon.conf.algorithms import algorithm_of, privacy_of
from fedcarbon.conf.settings import Settings, Tree, merge, parse, resolved
from fedcarbon.job import Choice, Moment, Task
from fedcarbon.privacy.settings import DP
from fedcarbon.tuning.space import MAX_TRIALS, Space, Values, space_of

PARTS = ("model", "strategy")  # each may have a default space, in conf/space
_KEYED = (*PARTS, "client")
_TUNABLE = (*_KEYED, "rounds", "participation", "mode")  # the others would change what is scored
_FEDERATED = ("strategy", "participation")


@dataclass(frozen=True)
class TuneSettings:
    tuner: Choice = field(default_factory=lambda: Choice("tpe"))
    trials: Annotated[int, Field(ge=1, le=MAX_TRIALS)] = 20
    space: Any = None  # the user's own, or the part whose default space is to be searched
    metric: Literal["mape", "mase", "mape_1", "mase_1"] | None = None
    validation_start: Moment | None = None


@dataclass(frozen=True)
class TuneRequest:
    """The checked keys of `tune`: those of the search, and those of the run that is tuned."""

    options: TuneSettings
    tree: Tree  # the settings of a run, as the user gave them

    @classmethod
    def of(cls, given: Tree) -> "TuneRequest":
        own = [field.name for field in fields(TuneSettings)]
        check_keys(given, [*own, *(field.name for field in fields(Settings) if field.name != "run")])
        mine = {key: value for key, value in given.items() if key in own and value is not None}
        mine["tuner"] = Choice.given(mine.get("tuner"), TuneSettings().tuner)
        made = cls(validate(TuneSettings, mine), {key: value for key, value in given.items() if key not in own})
        catalog.entry("tuner", made.options.tuner.name)
        _check_open(made.settings)
        made._own_space()
        return made

    @cached_property
    def settings(self) -> Settings:
        return parse(self.tree)

    def changed(self, values: Values) -> Tree:
        """Returns the user's settings with a trial's values put in."""
        defaults = self.defaults(values)
        differing = [name for name, value in values.items() if name not in defaults or value != defaults[name]]
        # Another entry starts from its own defaults, so it comes first, and all its values follow.
        renamed = [name for name in differing if name.removesuffix(".name") in PARTS]
        options = tuple(f"{name.removesuffix('.name')}." for name in renamed)
        names = dict.fromkeys([*renamed, *differing, *(name for name in values if name.startswith(options))])
        changes = (reduce(lambda inner, key: {key: inner}, reversed(name.split(".")), values[name]) for name in names)
        return reduce(merge, changes, self.tree)

    def defaults(self, names: Space | Values) -> Values:
        """The values that these dotted settings have before tuning."""
        tree = resolved(self.settings)
        flat = {f"{part}.{key}": value for part in _KEYED for key, value in tree[part].items()}
        flat |= {key: tree[key]["name"] if key in PARTS else tree[key] for key in _TUNABLE}
        return {name: flat[name] for name in names if name in flat}

    def space(self, frequency: Frequency) -> Space:
        """The search space: the user's own, or else the default ones without what the user has set."""
        settings = self.settings
        trained = ROUNDS in algorithm_of(settings).model.stages(Task(frequency, frequency.horizon))
        idle: tuple[str, ...] = () if settings.mode == "federated" else _FEDERATED
        if not trained:
            idle = (*_FEDERATED, "rounds", "client")
        setup = f"model={settings.model.name} in mode={settings.mode}"
        if own := self._own_space():
            moot = [name for name in own if name.partition(".")[0] in idle]
            if moot and not own.keys() & {"model", "model.name", "mode"}:
                raise UserError(f"space.{moot[0]} makes no difference to {setup}; leave it out")
            return own
        parts, stored = [self.options.space] if self.options.space else PARTS, {}
        for part in parts:
            choice, group = getattr(settings, part), f"space/{part}"
            if part not in idle and choice.name in catalog.entries(group):
                entry = catalog.entry(group, choice.name)
                stored[part] = {key: value for key, value in entry.items() if key not in choice.options}
        space = space_of(stored)
        if not space:
            raise UserError(
                f"{setup} has no {' or '.join(parts)} setting left to tune; "
                "give a space, such as space.model.KEY=[1,2] or space.rounds={low:4,high:32}"
            )
        return self._checked(space)

    def _own_space(self) -> Space:
        given = self.options.space
        if given is None or given in PARTS:
            return {}
        space = space_of(given) if isinstance(given, dict) and "name" not in given else {}
        if not space:
            raise UserError("write space=model, space=strategy, or only keys such as space.model.hidden=[16,32]")
        for name in space:
            key = name.partition(".")[0]
            if key not in _TUNABLE or (name != key and key not in _KEYED) or name == "client":
                raise UserError(
                    f"space.{name} cannot be tuned; vary model, strategy, a key of those or of client, "
                    "rounds, participation or mode"
                )
        return self._checked(space)

    def _checked(self, space: Space) -> Space:
        """Refuses a space with a mistyped key or an invalid range, before any trial runs."""
        for name, dimension in space.items():
            for value in (*dimension.levels(2), dimension.at(0.3183)):
                try:
                    parse(self.changed({name: value}))
                except UserError as error:
                    raise UserError(f"in space.{name}, {error}") from None
        return space


def _check_open(settings: Settings) -> None:
    privacy = privacy_of(settings.privacy)
    if privacy.hides_sites:
        why = (
            "each trial would spend the budget again, and the scores would have no noise"
            if isinstance(privacy, DP)
            else "sites then withhold the scores that trials are judged by"
        )
        raise UserError(f"privacy={settings.privacy.name} rules out tuning: {why}; tune on public data without it")
