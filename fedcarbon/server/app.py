"""The Flower ServerApp."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from fedcarbon.aggregation.federation import Federation
from fedcarbon.algorithm import Algorithm
from fedcarbon.common.progress import Progress

R = TypeVar("R", covariant=True)


class Workflow(Protocol[R]):
    """The fits and tests of a run, in order. `forecasting.py` has the one for series."""

    @property
    def algorithm(self) -> Algorithm: ...

    def run(self, federation: Federation) -> R: ...


def server_app(workflow: Workflow[R], progress: Progress, deliver: Callable[[R], None]) -> ServerApp:
    """An app that runs `workflow` on the grid that it is given, and hands the outcome to `deliver`."""
    app = ServerApp()

    @app.main()
    def main(grid: Grid, context: Context) -> None:
        deliver(workflow.run(Federation(grid, workflow.algorithm.job, progress)))

    return app
