"""Config groups: the named entries under `conf/`, and the classes that they point at.

Settings and messages carry only an entry's name and options. Each machine looks the class up in its own catalog,
so a server cannot make a site import anything that the site has not installed as an entry.
"""

import os
import pkgutil
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import is_dataclass
from functools import cache
from importlib import metadata, resources
from pathlib import Path
from typing import Any

from fedcarbon.common.errors import UserError, choices
from fedcarbon.common.validation import validate
from fedcarbon.conf import objects
from fedcarbon.job import Choice


@cache
def _installed(group: str) -> dict[str, Path]:
    packages = ["fedcarbon", *(point.module for point in metadata.entry_points(group="fedcarbon.plugins"))]
    return _files((Path(str(resources.files(package))) / "conf" for package in packages), group)


def _files(folders: Iterable[Path], group: str) -> dict[str, Path]:
    return {file.stem: file for folder in folders for file in sorted((folder / group).glob("*.yaml"))}


def entries(group: str) -> dict[str, Path]:
    """A group's files by name: ours, those of installed plugins, and those in the folder `FEDCARBON_CONF`."""
    return _installed(group) | _files(map(Path, filter(None, [os.environ.get("FEDCARBON_CONF")])), group)


def entry(group: str, name: str) -> dict[str, Any]:
    files = entries(group)
    if name not in files:
        raise UserError(f"unknown {group} {name!r}; {choices(name, files)}")
    return deepcopy(_read(files[name], files[name].read_text(encoding="utf-8")))


@cache
def _read(path: Path, text: str) -> dict[str, Any]:
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException
    from yaml import YAMLError

    try:
        return dict(OmegaConf.to_container(OmegaConf.create(text), resolve=False))  # type: ignore[arg-type]
    except (YAMLError, OmegaConfBaseException, AssertionError, TypeError, ValueError) as error:
        raise UserError(f"{path} is not a YAML mapping of keys to values; mend it, or remove it") from error


def kind(group: str, name: str) -> Any:
    return _resolve(entry(group, name).get("_target_"), group, name)


def entry_for(group: str, value: object) -> dict[str, Any]:
    """The settings for a `model` or `strategy` that is given as an object.

    One of our own classes becomes its entry with options, which a saved run can build again by itself.
    """
    value = objects.checked(group, value)
    target, names = f"{type(value).__module__}.{type(value).__qualname__}", _files([Path(__file__).parent], group)
    options = objects.options_of(value)
    entries_of_class = {name: own for name in names if (own := entry(group, name)).pop("_target_", None) == target}
    if not entries_of_class:
        name = objects.label(value)
        return {"name": f"own {name}" if name in entries(group) else name, objects.OBJECT: objects.Supplied.of(value)}

    def differences(name: str) -> dict[str, Any]:
        defaults = objects.options_of(build(group, Choice(name)))
        return {key: item for key, item in options.items() if item != defaults[key]}

    name = min(entries_of_class, key=lambda name: len(differences(name)))
    return {"name": name, **differences(name)}


def check_contract(group: str, name: str, contract: type) -> None:
    """For the author of an entry, who would otherwise hear of the mistake from every site."""
    found, file = kind(group, name), entries(group)[name]
    if not (isinstance(found, type) and issubclass(found, contract) and is_dataclass(found)):
        raise UserError(
            f"_target_ in {file} must be a dataclass that extends {contract.__module__}.{contract.__name__}"
        )
    if missing := sorted(getattr(found, "__abstractmethods__", ())):
        raise UserError(f"{group} {name!r} has no method {missing[0]}; add it to the class that {file} points at")


def _resolve(target: object, group: str, name: str) -> Any:
    try:
        return pkgutil.resolve_name(str(target))
    except (ImportError, AttributeError, ValueError) as error:
        fix = f"install its package, or mend _target_ in {entries(group)[name]}"
        raise UserError(f"{group} {name!r} points at {target}, which cannot be imported ({error}); {fix}") from error


def build(group: str, choice: Choice) -> Any:
    """The entry's class, with its own options and then the user's."""
    if objects.OBJECT in choice.options:
        return objects.build(group, choice)
    options = entry(group, choice.name)
    return validate(_resolve(options.pop("_target_", None), group, choice.name), options | choice.options, f"{group}.")
