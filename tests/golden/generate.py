"""Prints the rows of configs/golden.csv for `retinanet` and `transformer_base`, computed in float64.

    build/bin/dnnsweep-backend-torch --python tests/golden/generate.py

This folder shares no code with models/ or the workers, and must import nothing from them.
"""

import csv
import math
import sys
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from retinanet import RetinaNet
from seeded_data import checksum, seed_parameters
from transformer_base import Attention, TransformerBase

MODELS: dict[str, type[nn.Module]] = {"retinanet": RetinaNet, "transformer_base": TransformerBase}
SEED = 42


@dataclass(frozen=True)
class Case:
    model: str
    shape: dict[str, int]
    batch: int
    learning_rate: float | None = None  # of SGD; None in inference


# An image of 72 gives levels of 9, 5, 3, 2 and 1 pixels, so both upsampled levels are cut to size.
CASES = [
    Case("retinanet", {"image": 72, "output": 3}, batch=2, learning_rate=2e-5),
    Case("retinanet", {"image": 72, "output": 5}, batch=2),
    Case("transformer_base", {"length": 7, "vocab": 99}, batch=2, learning_rate=1e-4),
    Case("transformer_base", {"length": 9, "vocab": 50}, batch=3),
]


def step_flops(model: nn.Module) -> int:
    """Counts the multiply-adds of each layer as one forward pass calls it."""
    flops = 0

    def count(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        nonlocal flops
        if isinstance(layer, Attention):
            batch, length, width = output.shape
            multiply_adds = 2 * batch * width * int(layer.visible(length).sum())
        else:
            multiply_adds = output.numel() * layer.weight[0].numel()
        passes = 1 if not model.training else 3 if inputs[0].requires_grad else 2
        flops += 2 * multiply_adds * passes

    layers = [each for each in model.modules() if isinstance(each, nn.Conv2d | nn.Linear | Attention)]
    hooks = [layer.register_forward_hook(count) for layer in layers]
    model()
    for hook in hooks:
        hook.remove()
    return flops


def train(model: nn.Module, learning_rate: float) -> dict[str, str]:
    """The gradient norm of step 1, and the loss after two updates."""
    parameters = list(model.parameters())
    norms = []
    for _ in range(2):
        gradients = torch.autograd.grad(model()[0], parameters)
        norms.append(math.sqrt(sum(float(each.square().sum()) for each in gradients)))
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.detach().sub_(learning_rate * gradient)
    return {"grad_norm": f"{norms[0]:.9g}", "loss_after": f"{model()[0].item():.9g}"}


def golden_row(case: Case) -> dict[str, object]:
    model = MODELS[case.model](case.batch, SEED, **case.shape).train(case.learning_rate is not None)
    seed_parameters(model, SEED)
    loss, outputs = model()
    row: dict[str, object] = {
        "model": case.model,
        **case.shape,
        "batch": case.batch,
        "mode": "infer",
        "seed": SEED,
        "params": sum(each.numel() for each in model.parameters()),
        "step_flops": step_flops(model),
        "loss": f"{loss.item():.9g}",
        "checksum": " ".join(f"{each:.6g}" for each in checksum(outputs, SEED)),
    }
    if case.learning_rate is not None:
        row |= {"mode": "train", "optimizer": "sgd", "learning_rate": case.learning_rate}
        row |= train(model, case.learning_rate)
    return row


if __name__ == "__main__":
    torch.set_default_dtype(torch.float64)
    header = (Path(__file__).parents[2] / "configs/golden.csv").read_text().partition("\n")[0]
    writer = csv.DictWriter(sys.stdout, header.split(","), lineterminator="\n")
    writer.writeheader()
    writer.writerows(map(golden_row, CASES))
