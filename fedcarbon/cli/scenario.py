"""`scenario` and `kaya`."""

from fedcarbon.cli.regress import show
from fedcarbon.conf.settings import Tree
from fedcarbon.drivers.kaya import command as decomposing
from fedcarbon.drivers.scenarios import command as projecting


def scenario(settings: Tree) -> None:
    show(projecting.scenario(**settings))


def kaya(settings: Tree) -> None:
    show(decomposing.kaya(**settings))
