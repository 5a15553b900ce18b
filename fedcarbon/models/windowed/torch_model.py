"""Windowed networks whose weights a strategy federates: what they all share, and `TorchModel` for a user's own."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, PositiveFloat

from fedcarbon.aggregation.reducers import Results
from fedcarbon.aggregation.stage import ROUNDS, Stage
from fedcarbon.common.errors import UserError
from fedcarbon.common.seeds import generator
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.job import Names, Task
from fedcarbon.models.base import Forecaster, Learner
from fedcarbon.models.windowed.base import WINDOWS, Windowed, WindowedForecaster, WindowedLearner
from fedcarbon.models.windowed.objective import WindowObjective
from fedcarbon.models.windowed.windows import WindowExamples, WindowRows, Windows
from fedcarbon.state import Array, Arrays, convert

if TYPE_CHECKING:
    from torch import nn

    from fedcarbon.training.module import Wrapped

PROBED_ROWS = 4


@dataclass(frozen=True, kw_only=True)
class WindowedNetwork(Windowed):
    """A PyTorch module from a window of the series to its moves at some leads."""

    imports: ClassVar[tuple[str, ...]] = ("fedcarbon.training.module",)
    trains_with = ("batch", "epochs", "loss", "validation")
    weight_decay: ClassVar[float] = 0.1  # under AdamW
    longest_epoch: ClassVar[float] = np.inf  # in origins of one site

    learning_rate: PositiveFloat = 0.005
    epochs: Annotated[float, Field(gt=0, le=100)] = 1.0  # in each round

    @abstractmethod
    def inputs(self, rows: WindowRows) -> tuple[Array, ...]:
        """The module's arguments for these rows."""

    @abstractmethod
    def build(self, rows: WindowRows, task: Task) -> "Wrapped":
        """A new module for rows like these. PyTorch is seeded alike at every site."""

    def network(self, rows: WindowRows, task: Task) -> "Wrapped":
        """The module for such rows. The sites in a process share it, and each loads its own weights and buffers."""
        from fedcarbon.training.flat import seeded

        key = rows.window.shape[1:], rows.context.shape[-1], rows.ahead.shape[-1], task.horizon, task.seed
        if key not in self._networks:
            with seeded(generator(task.seed, "module")):
                self._networks[key] = self.build(rows, task)
        return self._networks[key]

    def stages(self, task: Task) -> tuple[Stage, ...]:
        return WINDOWS, ROUNDS

    def learner(self, task: Task, histories: Sequence[SiteSeries], state: Any) -> Learner:
        return _NetworkLearner(self, task, histories, state)

    def restore(self, saved: Any) -> Forecaster:
        forecaster = convert(WindowedForecaster[TrainedNetwork], saved)
        forecaster.rule.attach(self, forecaster.windows.task).check()
        return forecaster

    @cached_property
    def _networks(self) -> dict[object, "Wrapped"]:
        return {}


@dataclass
class TrainedNetwork:
    """A site's weights and buffers. The module's code is never saved, so it has to be attached.

    Attributes:
        probe: Made-up rows and the module's output for them, by which it is known again.
    """

    weights: Array
    buffers: Arrays = field(default_factory=dict)
    probe: WindowExamples | None = None

    def attach(self, model: WindowedNetwork, task: Task) -> "TrainedNetwork":
        self._model, self._task = model, task
        return self

    def __call__(self, rows: WindowRows) -> Array:
        return self._model.network(rows, self._task).predict(self.weights, self.buffers, self._model.inputs(rows))

    def remember(self, like: WindowRows) -> None:
        """Sets `probe`, with the shapes of the rows `like`."""
        random, like = generator(0, "probe"), like[np.zeros(PROBED_ROWS, int)]
        made_up = (random.normal(size=one.shape).astype(np.float32) for one in (like.window, like.context, like.ahead))
        rows = WindowRows(next(made_up), next(made_up), next(made_up), like.leads)
        self.probe = WindowExamples(rows, self(rows))

    def check(self) -> None:
        """Raises `UserError` unless the attached module is the one that was trained."""
        if not self.probe:
            return
        network, then = self._model.network(self.probe.rows, self._task), self.probe.targets
        fits = network.initial.shape == self.weights.shape and network.read_buffers().keys() == self.buffers.keys()
        tolerance = 1e-3 * np.abs(np.nan_to_num(then)).max()
        if not fits or not np.allclose(self(self.probe.rows), then, rtol=0, atol=tolerance, equal_nan=True):
            raise UserError("this module is not the one that the run was trained with; pass that one, or run again")


class _NetworkLearner(WindowedLearner):
    def objective(self) -> WindowObjective:
        model, examples = self.model, self.examples
        sizes = [len(site.targets) for site in self.state.examples.values()]
        settings = model.learning_rate, model.weight_decay, model.epochs, model.longest_epoch
        network = model.network(examples.rows, self.task)
        return WindowObjective(network, examples, model.inputs(examples.rows), sizes, *settings)

    def forecaster(self, site: str, results: Results) -> Forecaster:
        buffers = dict(results[ROUNDS.name])
        trained = TrainedNetwork(buffers.pop("weights"), buffers).attach(self.model, self.task)
        trained.remember(self.state.examples[site].rows)
        return WindowedForecaster(self.state.windows[site], trained)


@dataclass(frozen=True)
class TorchModel(WindowedNetwork):
    """A forecaster made of your own PyTorch module, from (batch, window) to (batch, horizon).

    The module sees the series without its calendar effects, as departures from the value at the origin, in units of
    the site's typical move. It keeps its own initialisation, buffers, and train and eval modes. Only its trainable
    weights leave a site.

    Args:
        module: A function or class that builds the module from `(window, horizon)`; or a module, which is copied.
        window: The number of past steps. By default two seasons, from 4 to 48.
        covariates: If true, the module is built from `(window, horizon, past, future)`, and is called with the window,
            what is known at the origin (batch, past), and what is known of each lead (batch, horizon, future).
        personal: Names of the layers or parameters that `fedper` keeps at each site. By default the last layer.
        learning_rate, epochs: Used unless `client.lr` and `client.epochs` are set.
    """

    weight_decay = 0.01

    module: Callable[..., Any]
    covariates: bool = field(default=False, kw_only=True)
    personal: Names | None = field(default=None, kw_only=True)

    @property
    def named_after(self) -> object:
        return getattr(self.module, "func", self.module)

    def windows(self, history: SiteSeries, task: Task) -> Windows:
        return replace(super().windows(history, task), every_lead=True, covariates=self.covariates)

    def inputs(self, rows: WindowRows) -> tuple[Array, ...]:
        window = rows.window if self.decomposition else rows.window[..., 0]
        return (window, rows.context, rows.ahead) if self.covariates else (window,)

    def build(self, rows: WindowRows, task: Task) -> "Wrapped":
        from torch import nn

        from fedcarbon.training.module import Wrapped

        sizes = [rows.window.shape[1], task.horizon]
        sizes += [rows.context.shape[-1], rows.ahead.shape[-1]] if self.covariates else []
        try:
            module = deepcopy(self.module) if isinstance(self.module, nn.Module) else self.module(*sizes)
        except Exception as error:  # it was given only sizes, so its text holds no data
            raise UserError(f"building the module from {tuple(sizes)} raised {error!r}") from error
        if not isinstance(module, nn.Module):
            raise UserError(f"the function gave a {type(module).__name__}; make it return a torch.nn.Module")
        self._try_out(module.float().cpu(), rows, task.horizon)
        return Wrapped(module, self.personal)

    def _try_out(self, module: "nn.Module", rows: WindowRows, horizon: int) -> None:
        """Runs the module on zeros, which checks its shapes and gives lazy layers theirs."""
        import torch

        shapes = [(PROBED_ROWS, *one.shape[1:]) for one in self.inputs(rows)]
        given = " and ".join(map(str, shapes))
        try:
            with torch.no_grad():
                output = module.eval()(*(torch.zeros(shape, dtype=torch.float32) for shape in shapes))
        except Exception as error:
            raise UserError(f"the module raised {error!r} on inputs of the shape {given}") from error
        found = tuple(output.shape) if isinstance(output, torch.Tensor) else f"a {type(output).__name__}"
        if found != (PROBED_ROWS, horizon):
            raise UserError(f"from {given} the module gave {found}; make it give {(PROBED_ROWS, horizon)}")
