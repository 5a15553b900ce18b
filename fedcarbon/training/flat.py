"""PyTorch modules whose weights come and go as one flat vector, which is what strategies work on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from fedcarbon.state import Array
from fedcarbon.training.devices import device


@contextmanager
def one_thread() -> Iterator[None]:
    """With more, the order of a sum, and so its last bits, would depend on the machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class FlatModule(nn.Module):
    """The layers under the attribute `head` are the last ones, which a site may keep to itself."""

    place: torch.device

    @contextmanager
    def using(self, weights: Array) -> Iterator[None]:
        """Puts the weights on the device that suits their number."""
        if (place := device(len(weights))) != getattr(self, "place", None):
            self.place, self._weights = place, [*self.to(place).parameters()]
        with one_thread():
            pieces = torch.tensor(weights, device=place).split([weight.numel() for weight in self._weights])
            for weight, piece in zip(self._weights, pieces, strict=True):
                weight.data.copy_(piece.view_as(weight))
            yield

    def tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, device=self.place)

    def loss_and_gradient(self, weights: Array, loss: Callable[[], Tensor]) -> tuple[float, Array]:
        """The loss at these weights, and its gradient."""
        with self.using(weights):
            gradients = torch.autograd.grad(value := loss(), self._weights)
        return value.item(), torch.cat([gradient.ravel() for gradient in gradients]).cpu().numpy()

    def initial_weights(self, random: np.random.Generator) -> Array:
        """Uniform within 1 / sqrt(inputs), without biases. The last matrix is small, so outputs start near zero."""
        bounds = [(weight.ndim > 1) * weight[0].numel() ** -0.5 for weight in self.parameters()]
        bounds[np.flatnonzero(bounds)[-1]] *= 0.1
        pieces = (random.uniform(-bound, bound, w.numel()) for bound, w in zip(bounds, self.parameters(), strict=True))
        return np.concatenate([*pieces], dtype=np.float32)

    def head_mask(self) -> Array:
        return np.concatenate([np.full(w.numel(), name.startswith("head")) for name, w in self.named_parameters()])
