"""A module with its inputs, and the loss of its outputs."""

from collections.abc import Callable
from dataclasses import dataclass, field, is_dataclass

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.parameter import is_lazy
from torch.utils._pytree import tree_leaves

from ...errors import ModelError
from .seeding import LABEL_STREAM, fill_integers, fill_uniform


def tensors_in(tree: object) -> list[Tensor]:
    """In nested tuples, lists, dicts and dataclasses."""
    if isinstance(tree, Tensor):
        return [tree]
    found = []
    for leaf in tree_leaves(tree):
        if isinstance(leaf, Tensor):
            found.append(leaf)
        elif is_dataclass(leaf) and not isinstance(leaf, type):
            found += tensors_in(vars(leaf))
    return found


def outputs_of(call: Callable[[], object]) -> list[Tensor]:
    return [each for each in tensors_in(call()) if each.is_floating_point() and each.numel()]


@dataclass
class Network:
    module: torch.nn.Module
    call: Callable[[], object]  # the module on its inputs
    inputs: list[Tensor]
    has_logits: bool = True  # false: no output is taken for logits, whatever its shape
    notes: list[str] = field(default_factory=list)
    rewind: Callable[[], None] = lambda: None  # before each call, to put a cache at its position
    cache: Callable[[], list[Tensor]] = list  # what that holds now

    def state(self) -> list[Tensor]:
        """What a call may change in place."""
        tensors = [*self.module.buffers(), *self.inputs]
        return [each for each in tensors if not is_lazy(each) and each.layout == torch.strided]

    def forward(self) -> list[Tensor]:
        return outputs_of(self.call)


class Loss:
    """The sum of one loss for each output, against seeded targets. docs/pytorch-models.md states the rule."""

    def __init__(self, outputs: list[Tensor], has_logits: bool, seed: int) -> None:
        if not outputs:
            raise ModelError("the module returned no floating-point tensor")
        self.targets: list[Tensor | None] = []
        for place, output in enumerate(outputs):
            stream = LABEL_STREAM + (place << 33)
            if output.dim() == 0:
                self.targets.append(None)
            elif has_logits and output.dim() in (2, 3) and output.shape[-1] > 1:
                labels = torch.empty(output.shape[:-1].numel(), dtype=torch.int64, device=output.device)
                self.targets.append(fill_integers(labels, seed, stream, 0, output.shape[-1]))
            else:
                target = torch.empty_like(output, dtype=torch.float32)
                self.targets.append(fill_uniform(target, seed, stream, -0.5, 0.5))

    def __call__(self, outputs: list[Tensor]) -> Tensor:
        terms = []
        for output, target in zip(outputs, self.targets, strict=True):
            if target is None:
                terms.append(output.float())
            elif target.is_floating_point():
                terms.append(F.mse_loss(output.float(), target))
            else:
                terms.append(F.cross_entropy(output.flatten(0, -2).float(), target))
        return sum(terms[1:], terms[0])

    def fp16_scale(self) -> float:
        """A power of two that keeps the gradient of each term of a mean from underflowing."""
        terms = min(1 if target is None else target.numel() for target in self.targets)
        return float(min(1024, 1 << terms.bit_length()))
