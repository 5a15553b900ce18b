"""The built-in networks. They differ only in how they read the window."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from fedcarbon.common.seeds import generator
from fedcarbon.job import Task
from fedcarbon.models.windowed.torch_model import WindowedNetwork
from fedcarbon.models.windowed.windows import WindowRows, band
from fedcarbon.state import Array

if TYPE_CHECKING:
    from fedcarbon.training.module import Wrapped


@dataclass(frozen=True, kw_only=True)
class Neural(WindowedNetwork):
    """Reads the window with an `encoder` of `hidden` units, and the calendar and covariates beside it."""

    imports = ("fedcarbon.models.windowed.network", *WindowedNetwork.imports)
    longest_epoch = 2560

    encoder: Literal["mlp", "lstm", "bilstm", "gru"] = "mlp"
    hidden: Annotated[int, Field(ge=2, le=1024)] = 32

    def inputs(self, rows: WindowRows) -> tuple[Array, ...]:
        return rows.window, rows.context, rows.ahead, band(rows.leads)

    def build(self, rows: WindowRows, task: Task) -> "Wrapped":
        from fedcarbon.models.windowed.network import ENCODERS, WindowNetwork
        from fedcarbon.training.module import Wrapped

        encoder = ENCODERS[self.encoder](rows.window.shape[1], rows.window.shape[2], self.hidden)
        sizes = rows.context.shape[-1], rows.ahead.shape[-1], self.hidden, task.horizon.bit_length()
        return Wrapped(WindowNetwork(encoder, *sizes, generator(task.seed, "weights")), personal=["head"])
