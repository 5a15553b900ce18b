"""`regress` and `predict`, and what any command on drivers prints."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fedcarbon.cli import display
from fedcarbon.common.errors import UserError
from fedcarbon.conf.settings import Tree
from fedcarbon.drivers import command

if TYPE_CHECKING:
    from fedcarbon.storage.results import Run


def regress(settings: Tree) -> None:
    with display.progress() as progress:
        done = command.regress(progress=progress, **settings)
    show(done)


def predict(settings: Tree) -> None:
    if not isinstance(folder := settings.pop("run", None), str):
        raise UserError("say which saved model to use, with run=DIR")
    show(command.predict(folder, **settings))


def show(run: Run) -> None:
    info = run.info
    for block in info["summary"]:
        if isinstance(block, str):
            display.say(block)
        else:
            display.table(block["headings"], block["rows"])
    for note in info["notes"][: display.MOST_NOTES]:
        display.say(f"Note: {note}")
    if (more := len(info["notes"]) - display.MOST_NOTES) > 0:
        display.say(f"run.json has {more} more notes.")
    display.location(run)
