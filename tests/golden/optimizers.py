"""The optimizers of docs/models.md. All but `rmsprop` are PyTorch's own."""

from collections.abc import Iterable

import torch
from torch import Tensor


class RmsProp(torch.optim.Optimizer):
    """PyTorch's starts its squares at 0, and adds its epsilon outside the root."""

    def __init__(self, parameters: Iterable[Tensor], rate: float) -> None:
        super().__init__(parameters, {"lr": rate})
        self.squares = [torch.ones_like(each) for each in self.param_groups[0]["params"]]
        self.velocities = [torch.zeros_like(each) for each in self.squares]

    def step(self) -> None:
        (group,) = self.param_groups
        gradients = [each.grad for each in group["params"]]
        with torch.no_grad():
            torch._foreach_mul_(self.squares, 0.9)
            torch._foreach_addcmul_(self.squares, gradients, gradients, value=0.1)
            denominators = torch._foreach_add(self.squares, 1.0)
            torch._foreach_sqrt_(denominators)
            torch._foreach_mul_(self.velocities, 0.9)
            torch._foreach_addcdiv_(self.velocities, gradients, denominators, value=group["lr"])
            torch._foreach_add_(group["params"], self.velocities, alpha=-1)


def make_optimizer(name: str, parameters: Iterable[Tensor], rate: float) -> torch.optim.Optimizer:
    if name == "rmsprop":
        return RmsProp(parameters, rate)
    if name == "adam":
        return torch.optim.Adam(parameters, rate, fused=True)
    return torch.optim.SGD(parameters, rate, {"sgd": 0, "momentum": 0.9}[name], fused=True)
