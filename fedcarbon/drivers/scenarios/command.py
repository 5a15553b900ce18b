"""`fedcarbon scenario`. The settings are checked before anything heavy is imported."""

from __future__ import annotations

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from fedcarbon import api
from fedcarbon.common.errors import UserError
from fedcarbon.common.validation import validate
from fedcarbon.conf import catalog
from fedcarbon.conf.settings import Tree, merge
from fedcarbon.drivers.scenarios.settings import ScenarioSettings
from fedcarbon.drivers.settings import TableSettings

if TYPE_CHECKING:
    from fedcarbon.storage.results import Run


def scenario(source: api.Source = None, /, *, run: Run | str | Path | None = None, **options: Any) -> Run:
    """Projects `target` under `scenarios`. The result has the tables `paths`, `drivers`, `sensitivity` and `checks`.

    `run` is a result of `regress`, whose table, columns and best model become the defaults.
    """
    tree = merge({} if run is None else _inherited(run), api.tree_of(source, options))
    if isinstance(model := tree.get("model"), dict):
        if [*model] != ["name"]:
            raise UserError("a model's options are written like regressor.ridge.alpha=10")
        tree["model"] = model["name"]
    settings = validate(ScenarioSettings, tree)
    for name in (settings.model, *settings.regressor):
        catalog.entry("regressor", name)
    if idle := [name for name in options.get("regressor", ()) if name != settings.model]:
        raise UserError(f"regressor.{idle[0]} does nothing with model={settings.model}; set model={idle[0]} too")
    from fedcarbon.drivers.scenarios import work

    return work.scenario(settings, api.frame_of(source))


def _inherited(run: Run | str | Path) -> Tree:
    from fedcarbon.storage.results import Run

    saved = run if isinstance(run, Run) else Run(Path(run).expanduser())
    if (info := saved.info).get("command") != "regress":
        raise UserError(f"run={saved.folder} was not made by `regress`; give such a folder, or data.path and target")
    config = yaml.safe_load((saved.folder / "config.yaml").read_text("utf-8"))
    options = {info["best"]: config["regressor"].get(info["best"], {}) | info["options"]}
    return {key.name: config[key.name] for key in fields(TableSettings)} | {"model": info["best"], "regressor": options}
