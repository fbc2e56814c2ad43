"""The four optimizers: PyTorch's fused ones, and RMSProp, for which torch.optim has another formula."""

from itertools import compress
from typing import Protocol

import torch
from torch import Tensor

from ..errors import assert_never
from ..graph import OptimizerName


class Optimizer(Protocol):
    def step(self) -> None: ...

    def restart(self) -> None:
        """Returns to the state before step 1, in the same tensors, which a CUDA graph may refer to."""


def _rmsprop(
    weights: list[Tensor],
    gradients: list[Tensor],
    squares: list[Tensor],
    velocities: list[Tensor],
    rate: float,
) -> None:
    torch._foreach_mul_(squares, 0.9)
    torch._foreach_addcmul_(squares, gradients, gradients, 0.1)
    roots = torch._foreach_add(squares, 1.0)
    torch._foreach_sqrt_(roots)
    torch._foreach_mul_(velocities, 0.9)
    torch._foreach_addcdiv_(velocities, gradients, roots, rate)
    torch._foreach_sub_(weights, velocities)


class RmsProp:
    def __init__(self, weights: list[Tensor], rate: float, compiled: bool) -> None:
        self._weights = weights
        self._rate = rate
        self._squares = [torch.ones_like(weight) for weight in weights]
        self._velocities = [torch.zeros_like(weight) for weight in weights]
        self._update = torch.compile(_rmsprop, fullgraph=True, dynamic=False) if compiled else _rmsprop

    def step(self) -> None:
        """As in torch.optim, a weight without a gradient is left alone."""
        lists = self._weights, [weight.grad for weight in self._weights], self._squares, self._velocities
        used = [gradient is not None for gradient in lists[1]]
        weights, gradients, squares, velocities = (list(compress(each, used)) for each in lists)
        with torch.no_grad():
            self._update(weights, gradients, squares, velocities, self._rate)

    def restart(self) -> None:
        for square, velocity in zip(self._squares, self._velocities, strict=True):
            square.fill_(1)
            velocity.zero_()


class Fused:
    """These already make one pass over the weights, so torch.compile has nothing to add."""

    def __init__(self, optimizer: torch.optim.Optimizer) -> None:
        self._optimizer = optimizer

    def step(self) -> None:
        self._optimizer.step()

    def restart(self) -> None:
        for state in self._optimizer.state.values():
            for tensor in state.values():  # a fused Adam's step count is a tensor on the device too
                tensor.zero_()


def make_optimizer(
    name: OptimizerName, weights: list[Tensor], rate: float, compiled: bool, capturable: bool
) -> Optimizer:
    match name:
        case "sgd":
            return Fused(torch.optim.SGD(weights, rate, fused=True))
        case "momentum":
            return Fused(torch.optim.SGD(weights, rate, momentum=0.9, fused=True))
        case "rmsprop":
            return RmsProp(weights, rate, compiled)
        case "adam":
            return Fused(torch.optim.Adam(weights, rate, fused=True, capturable=capturable))
        case _:
            assert_never(name)
