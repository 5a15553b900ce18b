"""Studies that are run by a function of their own, as those on tables are."""

import pkgutil

import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.progress import Progress
from fedcarbon.conf import catalog, files
from fedcarbon.conf.settings import Tree
from fedcarbon.storage.provenance import seal
from fedcarbon.storage.results import Run


def run_study(stored: Tree, given: Tree, frame: pd.DataFrame | None, progress: Progress) -> Run:
    """Calls the study's `_target_` with the user's keys, and adds those to its `config.yaml`, to repeat it by."""
    study, changes = dict(stored), dict(given)
    target, name = study.pop("_target_"), changes.pop("experiment")
    known = {catalog.entry("experiment", one).get("_target_") for one in catalog.entries("experiment")}
    if target not in known:  # a file that someone hands over must not choose what code is run
        raise UserError(f"_target_ in {name} is that of no stored study; copy it from one, or leave it out")
    done = pkgutil.resolve_name(target)(study, changes, frame, progress)
    seal(done.folder, done.info["work"], done.info, done.settings | {files.GIVEN: files.repeatable(given)})
    return type(done)(done.folder)
