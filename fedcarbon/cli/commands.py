"""Each command calls the API with its settings, and prints the result."""

from collections.abc import Callable
from typing import TypeVar

from fedcarbon import api
from fedcarbon.cli import display
from fedcarbon.common.errors import UserError
from fedcarbon.conf.settings import Tree

T = TypeVar("T")


def run(settings: Tree) -> None:
    display.results(_with_bar(api.run, settings))


def inspect(settings: Tree) -> None:
    display.inspection(api.inspect(**settings), settings.get("output"))


def forecast(settings: Tree) -> None:
    display.results(_with_bar(api.forecast, settings, _saved(settings)))


def update(settings: Tree) -> None:
    display.results(_with_bar(api.update, settings, _saved(settings)))


def whatif(settings: Tree) -> None:
    folder = _saved(settings)
    display.summary(_with_bar(api.whatif, {key: value for key, value in settings.items() if key != "run"}, folder))


def reconcile(settings: Tree) -> None:
    display.location(api.reconcile(**settings))


def benchmark(settings: Tree) -> None:
    done = _with_bar(api.compare, settings)
    if "cells" in done.info:
        display.leaderboards(done)
    else:  # a stored study on tables
        display.summary(done)


def tune(settings: Tree) -> None:
    display.tuning(_with_bar(api.tune, settings))


def regress(settings: Tree) -> None:
    display.summary(_with_bar(api.regress, settings))


def predict(settings: Tree) -> None:
    display.summary(api.predict(_saved(settings), **settings))


def scenario(settings: Tree) -> None:
    display.summary(api.scenario(**settings))


def kaya(settings: Tree) -> None:
    display.summary(api.kaya(**settings))


def _with_bar(function: Callable[..., T], settings: Tree, *arguments: str) -> T:
    with display.progress() as progress:
        return function(*arguments, progress=progress, **settings)


def _saved(settings: Tree) -> str:
    folder = settings.get("run")
    if not isinstance(folder, str):
        raise UserError("say which saved run to use, with run=DIR")
    return folder
