"""PyTorch modules whose weights come and go as one flat vector, which is what strategies work on."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from fedcarbon.state import Array
from fedcarbon.training.devices import device
from fedcarbon.training.threads import one_torch_thread


@contextmanager
def seeded(random: np.random.Generator, place: torch.device | None = None) -> Iterator[None]:
    """Seeds PyTorch from `random`, on the CPU and any GPU at `place`, and afterwards restores the caller's state."""
    seed, gpus = int(random.integers(2**63)), [place] if place and place.type == "cuda" else []
    with torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed(seed)
        yield


def trainable(module: nn.Module) -> list[nn.Parameter]:
    """The parameters that make up the flat vector, in its order."""
    return [weight for weight in module.parameters() if weight.requires_grad]


def small_start(module: nn.Module, random: np.random.Generator) -> Array:
    """Weights uniform within 1 / sqrt(inputs), without biases. The last matrix is small, so outputs start near zero."""
    weights = trainable(module)
    bounds = [(weight.ndim > 1) * weight[0].numel() ** -0.5 for weight in weights]
    bounds[np.flatnonzero(bounds)[-1]] *= 0.1
    pieces = (random.uniform(-bound, bound, weight.numel()) for bound, weight in zip(bounds, weights, strict=True))
    return np.concatenate([*pieces], dtype=np.float32)


class FlatModule(nn.Module):
    """A module whose trainable parameters are views of one vector.

    The layers under the attribute `head` are the last ones, which a site may keep to itself.
    """

    place: torch.device

    @contextmanager
    def using(self, weights: Array) -> Iterator[Array]:
        """Loads `weights`, on the device that suits their number, and gives the module's own copy of them.

        On a CPU the parameters are that very array, so changing it in place changes them.
        """
        place = device(len(weights))
        if place != getattr(self, "place", None):
            self._move(place)
        self.load(weights)
        with one_torch_thread():
            yield self._live

    def load(self, weights: Array) -> None:
        """Within `using`: makes the parameters equal to `weights`. That costs nothing for its own array on a CPU."""
        if weights is not self._live:
            self._live[:] = weights
        if self._flat is not self._host:
            self._flat.copy_(self._host)

    def tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, device=self.place)

    def loss_and_gradient(self, weights: Array, loss: Callable[[], Tensor]) -> tuple[float, Array]:
        """The loss at these weights, and its gradient."""
        with self.using(weights):
            value = loss()
            return value.item(), self.flat_gradient(value)

    def flat_gradient(self, output: Tensor, slope: Tensor | None = None) -> Array:
        """Of a loss whose derivative by `output` is `slope`; or of `output` itself, if that is the loss."""
        gradients = torch.autograd.grad(output, self._weights, slope, materialize_grads=True)
        return torch.cat([gradient.ravel() for gradient in gradients]).cpu().numpy()

    def initial_weights(self, random: np.random.Generator) -> Array:
        return small_start(self, random)

    def head_mask(self) -> Array:
        return self.mask([weight for name, weight in self.named_parameters() if name.startswith("head")])

    def mask(self, chosen: Collection[nn.Parameter]) -> Array:
        """Marks the places of the `chosen` parameters in the flat vector."""
        marked = set(map(id, chosen))
        return np.concatenate([np.full(weight.numel(), id(weight) in marked) for weight in trainable(self)])

    def _move(self, place: torch.device) -> None:
        self.place, self._weights = place, trainable(self.to(place))
        sizes = [weight.numel() for weight in self._weights]
        # PyTorch's allocation, unlike NumPy's, is always aligned alike, and a matrix product's rounding depends on it.
        self._host = torch.zeros(sum(sizes), dtype=torch.float32)
        self._live, self._flat = self._host.numpy(), self._host.to(place)
        for weight, piece in zip(self._weights, self._flat.split(sizes), strict=True):
            weight.data = piece.view_as(weight)
