"""Any `nn.Module` as a flat vector of weights, with its own initialisation, buffers, and train and eval modes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from fedcarbon.common.errors import UserError, choices
from fedcarbon.state import Array, Arrays
from fedcarbon.training.cohort import CohortGradients
from fedcarbon.training.flat import FlatModule, seeded, trainable

ROWS_AT_A_TIME = 4096
_RUNNING = nn.modules.batchnorm._NormBase  # the base of batch and instance normalisation
_NORMALIZING = (_RUNNING, nn.LayerNorm, nn.GroupNorm, nn.RMSNorm)


class Wrapped(FlatModule):
    """A module as it was built. Inputs are arrays whose first axis is the batch.

    Args:
        module: It is used as it is, without a copy.
        personal: Names of its layers or parameters; `None` for the last layer that has trainable weights.

    Attributes:
        initial: The module's own initial weights, as a flat vector.
        personal, normalization: Masks of that vector.
    """

    def __init__(self, module: nn.Module, personal: Sequence[str] | None) -> None:
        super().__init__()
        self.module = module
        if not trainable(module):
            raise UserError("the module has no trainable weights; set requires_grad on some")
        self.initial = torch.cat([weight.detach().ravel() for weight in trainable(module)]).cpu().numpy()
        self.personal = self.mask(_last_layer(module) if personal is None else _named(module, personal))
        layers = [layer for layer in module.modules() if isinstance(layer, _NORMALIZING)]
        self.normalization = self.mask([weight for layer in layers for weight in layer.parameters()])
        self._initial_buffers = self.read_buffers()
        self.gradients = CohortGradients(self, module)

    def run(self, inputs: Sequence[Array]) -> Tensor:
        """The module's output, in whichever mode it is."""
        return self.module(*map(self.tensor, inputs))

    @contextmanager
    def training_at(self, weights: Array, random: np.random.Generator) -> Iterator[Array]:
        """Train mode, with dropout seeded from `random`. Gives the weights as `using` does."""
        with self.using(weights) as live, seeded(random, self.place), torch.enable_grad():
            self.module.train()
            yield live

    def predict(self, weights: Array, buffers: Arrays, inputs: Sequence[Array]) -> Array:
        """The output in eval mode."""
        # The seed is for a module that draws random numbers even then.
        with self.using(weights), seeded(np.random.default_rng(0), self.place), torch.no_grad():
            self.module.eval()
            self.write_buffers(buffers)
            chunks = (slice(start, start + ROWS_AT_A_TIME) for start in range(0, len(inputs[0]), ROWS_AT_A_TIME))
            return np.concatenate([self.run([one[chunk] for one in inputs]).cpu().numpy() for chunk in chunks])

    def read_buffers(self) -> Arrays:
        """Copies of the module's buffers, by name."""
        return {name: buffer.detach().cpu().numpy().copy() for name, buffer in self.module.named_buffers()}

    def write_buffers(self, buffers: Arrays) -> None:
        """Sets the module's buffers. Those that are not given go back to their initial values."""
        for name, array in (self._initial_buffers | buffers).items():
            layer, _, attribute = name.rpartition(".")
            value = torch.tensor(array, device=self.module.get_buffer(name).device)
            setattr(self.module.get_submodule(layer), attribute, value)

    def renormalized(self, weights: Array, buffers: Arrays, inputs: Sequence[Array]) -> Arrays:
        """The `buffers`, with running statistics measured afresh on `inputs`.

        Those from training belong to the site's own weights before they were averaged, and a site that never trained
        has none.
        """
        self.module.train()
        layers = [one for one in self.module.modules() if isinstance(one, _RUNNING) and one.training]
        if not layers or len(inputs[0]) < 2:
            return buffers
        momenta = [layer.momentum for layer in layers]
        with self.using(weights), seeded(np.random.default_rng(0), self.place), torch.no_grad():
            self.module.eval()
            self.write_buffers(buffers)
            for layer in layers:
                layer.train().momentum = 1.0
                layer.reset_running_stats()
            self.run(inputs)
        for layer, momentum in zip(layers, momenta, strict=True):
            layer.momentum = momentum
        return self.read_buffers()


def _last_layer(module: nn.Module) -> list[nn.Parameter]:
    layers = ([one for one in layer.parameters(recurse=False) if one.requires_grad] for layer in module.modules())
    return [weights for weights in layers if weights][-1]


def _named(module: nn.Module, names: Sequence[str]) -> list[nn.Parameter]:
    known = {name: [weight] for name, weight in module.named_parameters(remove_duplicate=False)}
    layers = {name: trainable(layer) for name, layer in module.named_modules() if name and trainable(layer)}
    for name in names:
        if name not in known | layers:
            raise UserError(
                f"personal names {name!r}, which is no layer with weights; {choices(name, layers or known)}"
            )
    return [weight for name in names for weight in (known | layers)[name]]
