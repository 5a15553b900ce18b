"""Each command is a call into the API, and a few lines about the result."""

from fedcarbon import api
from fedcarbon.cli import display
from fedcarbon.common.errors import UserError
from fedcarbon.conf.settings import Tree


def run(settings: Tree) -> None:
    with display.progress() as progress:
        done = api.run(progress=progress, **settings)
    display.results(done)


def inspect(settings: Tree) -> None:
    display.inspection(api.inspect(**settings), settings.get("output"))


def forecast(settings: Tree) -> None:
    with display.progress() as progress:
        done = api.forecast(_saved(settings), progress=progress, **settings)
    display.results(done)


def update(settings: Tree) -> None:
    with display.progress() as progress:
        done = api.update(_saved(settings), progress=progress, **settings)
    display.results(done)


def reconcile(settings: Tree) -> None:
    from fedcarbon.api import reconciliation

    display.location(reconciliation.reconcile(settings))


def benchmark(settings: Tree) -> None:
    # These take a second to import, which `run` spends while its workers start.
    from fedcarbon.cli import leaderboard, regress
    from fedcarbon.experiments.benchmark.command import Comparison, compare

    with display.progress() as progress:
        done = compare(progress=progress, **settings)
    if isinstance(done, Comparison):
        leaderboard.show(done)
    else:
        regress.show(done)


def _saved(settings: Tree) -> str:
    if not isinstance(folder := settings.get("run"), str):
        raise UserError("say which saved run to use, with run=DIR")
    return folder
