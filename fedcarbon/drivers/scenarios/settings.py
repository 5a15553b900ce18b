"""The settings of `scenario`."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt

from fedcarbon.common.errors import UserError
from fedcarbon.common.validation import validate
from fedcarbon.conf import catalog
from fedcarbon.conf.settings import Tree, merge
from fedcarbon.drivers.settings import TableSettings
from fedcarbon.job import Names


@dataclass(frozen=True, kw_only=True)
class ScenarioSettings(TableSettings):
    sectors: Names | None = None  # by default the features that add up to the target, if any do
    scenarios: Any = None  # a YAML file, or its content; by default every driver follows its trend
    until: int | None = None  # by default the file's, or else ten years on
    model: str = "growth"  # an entry of conf/regressor
    regressor: dict[str, dict[str, Any]] = field(default_factory=dict)  # options, by entry
    seed: Annotated[NonNegativeInt, Field(lt=2**31)] = 0
    output: str | None = None


def parse(given: Tree, run: str | None = None) -> ScenarioSettings:
    """Checks the user's keys. `run` is the folder of a regression, whose table, columns and model are the defaults."""
    tree = merge({} if run is None else _inherited(Path(run)), given)
    model = tree.get("model")
    if isinstance(model, dict):
        if [*model] != ["name"]:
            raise UserError("a model's options are written like regressor.ridge.alpha=10")
        tree["model"] = model["name"]
    settings = validate(ScenarioSettings, tree)
    for name in (settings.model, *settings.regressor):
        catalog.entry("regressor", name)
    for name in given.get("regressor", ()):
        if name != settings.model:
            raise UserError(f"regressor.{name} does nothing with model={settings.model}; set model={name} too")
    return settings


def _inherited(folder: Path) -> Tree:
    from fedcarbon.storage.results import Run

    saved = Run(folder.expanduser())
    info = saved.info
    if info.get("command") in ("run", "update"):
        raise UserError(f"run={saved.folder} is a forecast; to try scenarios on it, use `fedcarbon whatif`")
    if info.get("command") != "regress":
        raise UserError(f"run={saved.folder} was not made by `regress`; give such a folder, or data.path and target")
    config = saved.settings
    options = {info["best"]: config["regressor"].get(info["best"], {}) | info["options"]}
    return {key.name: config[key.name] for key in fields(TableSettings)} | {"model": info["best"], "regressor": options}
