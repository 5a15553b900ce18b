"""The gradients of one module for many sites, each at its own weights, in one batched computation.

A result must not depend on which sites share a worker. So sites are batched only at shapes for which that has been seen
to give the very bits that one site gets alone; otherwise they are stepped one by one.
"""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor, nn

from fedcarbon.state import Array
from fedcarbon.training.flat import FlatModule, seeded
from fedcarbon.training.losses import losses_and_slopes

FEWEST_SITES = 6  # with fewer, batching costs more than it saves
MOST_WEIGHTS = 500_000  # a larger network's time goes to arithmetic, which batching does not save
ALIGNMENT = 16  # floats. A product's rounding depends on how its operands lie in memory, which repeats at this period
Gradient = tuple[float, Array]  # a loss, and its gradient as a flat vector
# One site's minibatch: its flat weights, the module's inputs, the targets (rows, leads), and the name of the loss.
Step = tuple[Array, list[Array], Array, str]


class CohortGradients:
    """Computes the gradients of `module` in train mode. Its weights are the flat vector of `network`."""

    def __init__(self, network: FlatModule, module: nn.Module) -> None:
        self._network, self._module = network, module
        self._stateless: bool | None = None
        self._batches_exactly: dict[int, bool] = {}  # by the number of rows

    def is_stateless(self, weights: Array, inputs: Sequence[Array]) -> bool:
        """Whether the module has no buffers and draws no random numbers, so that sites may take turns at any step."""
        if self._stateless is None:
            self._stateless = not list(self._module.buffers()) and not self._draws(weights, inputs)
        return self._stateless

    def one(self, step: Step) -> Gradient:
        """For one site, while the network is in use and in train mode."""
        (weights, inputs, targets, name), network = step, self._network
        network.load(weights)
        outputs = self._module(*map(network.tensor, inputs))
        (loss,), (slope,) = losses_and_slopes(name, outputs.detach().cpu().numpy()[None], targets[None])
        return loss, network.flat_gradient(outputs, network.tensor(slope))

    @np.errstate(over="ignore", invalid="ignore")  # the server refuses what diverged, and says so
    def many(self, steps: list[Step]) -> list[Gradient]:
        """For sites whose steps have the same number of rows and the same loss. The module must be stateless."""
        weights = steps[0][0]
        with self._network.using(weights), torch.enable_grad():
            if not self._module.training:
                self._module.train()
            if len(steps) >= FEWEST_SITES and len(weights) <= MOST_WEIGHTS and self._can_batch(steps[0]):
                return self._batched(steps)
            return [self.one(step) for step in steps]

    def _draws(self, weights: Array, inputs: Sequence[Array]) -> bool:
        network = self._network
        with network.using(weights), seeded(np.random.default_rng(0), network.place), torch.no_grad():
            generator = torch.cuda if network.place.type == "cuda" else torch
            before = generator.get_rng_state()
            self._module.train()(*map(network.tensor, inputs))
            return not torch.equal(before, generator.get_rng_state())

    def _can_batch(self, like: Step) -> bool:
        """Tries a made-up cohort both ways, once for each number of rows."""
        weights, inputs, targets, _ = like
        if len(targets) not in self._batches_exactly:
            random, exact = np.random.default_rng(0), False

            def made_up(array: Array) -> Array:
                return 0.3 * random.standard_normal(array.shape, np.float32) if array.dtype.kind == "f" else array

            steps = [(made_up(weights), [*map(made_up, inputs)], made_up(targets), "mse") for _ in range(ALIGNMENT)]
            # PyTorch cannot batch every layer, such as its LSTM, and warns where it would only loop over the sites.
            with suppress(Exception), warnings.catch_warnings(action="error"):
                pairs = zip(self._batched(steps), map(self.one, steps), strict=True)
                exact = all(joint[0] == alone[0] and np.array_equal(joint[1], alone[1]) for joint, alone in pairs)
            self._batches_exactly[len(targets)] = exact
        return self._batches_exactly[len(targets)]

    def _batched(self, steps: list[Step]) -> list[Gradient]:
        weights, inputs, targets, names = zip(*steps, strict=True)
        network, sites, size = self._network, len(steps), len(weights[0])
        flat = torch.empty(sites, size + -size % ALIGNMENT, dtype=torch.float32)[:, :size]
        np.stack(weights, out=flat.numpy())
        placed = flat.to(network.place)
        pieces = placed.split([shape.numel() for shape in self._shapes.values()], dim=1)
        named = {
            name: piece.view(sites, *shape).requires_grad_()
            for (name, shape), piece in zip(self._shapes.items(), pieces, strict=True)
        }
        outputs = self._forward(named, tuple(network.tensor(np.array(arrays)) for arrays in zip(*inputs, strict=True)))
        losses, slopes = losses_and_slopes(names[0], outputs.detach().cpu().numpy(), np.array(targets))
        gradients = torch.autograd.grad(outputs, [*named.values()], network.tensor(slopes), materialize_grads=True)
        for piece, gradient in zip(named.values(), gradients, strict=True):
            piece.detach().copy_(gradient)  # the weights are no longer needed, and their memory is still in the cache
        return list(zip(losses, placed.cpu().numpy(), strict=True))

    @cached_property
    def _shapes(self) -> dict[str, torch.Size]:
        return {name: weight.shape for name, weight in self._module.named_parameters() if weight.requires_grad}

    @cached_property
    def _forward(self) -> Callable[..., Tensor]:
        tied = len(dict(self._module.named_parameters(remove_duplicate=False))) > len([*self._module.parameters()])
        return torch.vmap(partial(torch.func.functional_call, self._module, tie_weights=tied))
