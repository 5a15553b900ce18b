"""Settings from a YAML file: one of the user's own, or the `config.yaml` that a command saved."""

from pathlib import Path
from typing import Any

import yaml

from fedcarbon.common.errors import UserError
from fedcarbon.conf.settings import Tree, merge
from fedcarbon.datasets.settings import DataSettings

CONFIG = "config"
GIVEN = "given"  # in a saved file that holds more than one run's settings: the keys that the command was given


def with_file(given: Tree) -> Tree:
    """The settings in the file that the key `config` names, if there is that key, changed by the other keys."""
    changes = {key: value for key, value in given.items() if key != CONFIG}
    return merge(read(given[CONFIG], CONFIG) if given.get(CONFIG) else {}, changes)


def read(given: object, key: str) -> Tree:
    """The settings in a file, or in a command's output folder. `key` is the setting that named it."""
    path = Path(str(getattr(given, "folder", given))).expanduser()
    path = path / "config.yaml" if path.is_dir() else path
    if not path.is_file():
        raise UserError(f"{key}={path} is no file; name a YAML file, or the folder that a command wrote")
    if path.name == "config.yaml" and path.with_name("paths.yaml").exists():
        from fedcarbon.storage.results import Run

        saved = Run(path.parent).settings
        return merge({}, saved.get(GIVEN, saved))
    try:
        tree = yaml.safe_load(path.read_text("utf-8"))
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"{path} is not valid YAML ({' '.join(str(error).split())}); mend it") from error
    if not isinstance(tree, dict) or not all(isinstance(name, str) for name in tree):
        raise UserError(f"{path} is not a mapping of keys to values; write lines such as `rounds: 8`")
    return merge(merge({}, _defaults(tree.pop("defaults", []), path)), tree.get(GIVEN, tree))


def repeatable(given: Tree) -> Tree:
    """A command's keys as they are to be saved: with full paths, so that they work from any folder, and no `output`."""
    tree = {key: value for key, value in given.items() if key != "output"}
    if isinstance(tree.get("data"), dict) and tree["data"].get("path"):
        tree["data"] = tree["data"] | {"path": DataSettings(path=tree["data"]["path"]).anchored().path}
    for key in "run", "experiment":
        if tree.get(key) and (key == "run" or is_file_name(tree[key])):
            tree[key] = str(Path(tree[key]).expanduser().absolute())
    return tree


def is_file_name(name: object) -> bool:
    """Whether a setting names a YAML file, rather than an entry of the catalog."""
    return isinstance(name, str) and name.endswith((".yaml", ".yml"))


def _defaults(entries: Any, path: Path) -> Tree:
    """Hydra's defaults list, as far as it picks entries of groups."""
    picks = [entry for entry in entries if entry != "_self_"] if isinstance(entries, list) else [entries]
    if not all(isinstance(entry, dict) for entry in picks):
        raise UserError(f"`defaults` in {path} may only pick entries, such as `- model: mlp`")
    return {group.removeprefix("override ").lstrip("/"): name for entry in picks for group, name in entry.items()}
