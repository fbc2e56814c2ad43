"""Computes the values of golden cases in float64, and prints the rows with them.

    build/bin/dnnsweep-backend-torch --python tests/golden/generate.py [--check]

Only the columns that name a case are used, so a new case may have the others empty.
This folder shares no code with models/ or the workers, and must import nothing from them.
"""

import argparse
import csv
import math
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from attention import Attention
from classifier import fc, rnn
from convnets import cnn, densenet121, mobilenet, resnet50, squeezenet
from decoders import Router, llama, transformer, use_decode, use_prefill
from optimizers import make_optimizer
from retinanet import RetinaNet
from seeded_data import checksum, seed_parameters
from transformer_base import TransformerBase

Row = dict[str, str]

# Each takes the batch, the seed and the hyperparameters.
MODELS: dict[str, Callable[..., nn.Module]] = {
    "fc": fc,
    "cnn": cnn,
    "rnn": rnn,
    "transformer": transformer,
    "llama": llama,
    "resnet50": resnet50,
    "densenet121": densenet121,
    "squeezenet": squeezenet,
    "mobilenet": mobilenet,
    "retinanet": RetinaNet,
    "transformer_base": TransformerBase,
}
SETTINGS = "model", "ranks", "mode", "precision", "optimizer", "learning_rate"
# The columns that are computed, with their relative tolerances. The last printed digit may differ between
# processors.
VALUES = {"params": 0, "step_flops": 0, "loss": 2e-8, "grad_norm": 2e-8, "loss_after": 2e-8, "checksum": 1e-5}


class DataParallel(nn.Module):
    """Runs each rank's share of the batch alone, so that batch norm uses that rank's statistics."""

    def __init__(self, network: nn.Module, ranks: int) -> None:
        super().__init__()
        self.network = network
        self.ranks = ranks

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat([self.network(share) for share in images.chunk(self.ranks)])


def quantise_weights(model: nn.Module, precision: str) -> None:
    """Gives each dense layer a new weight, so a table that was tied to one stays unquantised."""
    if precision not in ("w8a16", "w4a16"):
        raise ValueError(f"a golden case's precision is w8a16, w4a16 or empty, not {precision}")
    for layer in model.modules():
        if isinstance(layer, nn.Linear) and not isinstance(layer, Router):
            limit, group_size = (127, layer.in_features) if precision == "w8a16" else (7, 32)
            groups = []
            for group in layer.weight.detach().float().split(group_size, 1):
                scales = (group.abs().amax(1, keepdim=True) / limit).bfloat16()
                groups.append((group / scales).clamp(-limit, limit).round().double() * scales)
            layer.weight = nn.Parameter(torch.cat(groups, 1))


def step_flops(model: nn.Module) -> int:
    """Counts the multiply-adds of each layer as one forward pass calls it."""
    flops = 0

    def count(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        nonlocal flops
        if isinstance(layer, Attention):
            batch, positions, width = output.shape
            multiply_adds = 2 * batch * width * layer.visible_scores(positions)
        elif isinstance(layer, nn.RNNBase):
            length, batch, _ = inputs[0].shape
            multiply_adds = (
                length * batch * sum(each.numel() for each in layer.parameters() if each.dim() == 2)
            )
        else:
            multiply_adds = output.numel() * layer.weight[0].numel()
        passes = 1 if not model.training else 3 if inputs[0].requires_grad else 2
        flops += 2 * multiply_adds * passes

    counted = nn.Conv2d | nn.Linear | nn.RNNBase | Attention
    hooks = [layer.register_forward_hook(count) for layer in model.modules() if isinstance(layer, counted)]
    model()
    for hook in hooks:
        hook.remove()
    return flops


def train(model: nn.Module, optimizer: torch.optim.Optimizer) -> Row:
    """The gradient norm of step 1, and the loss after two updates."""
    norms = []
    for _ in range(2):
        optimizer.zero_grad()
        model.loss(model()).backward()
        norms.append(math.sqrt(sum(float(each.grad.square().sum()) for each in model.parameters())))
        optimizer.step()
    return {"grad_norm": f"{norms[0]:.9g}", "loss_after": f"{model.loss(model()).item():.9g}"}


def hyperparameter(cell: str) -> int | bool | str:
    return int(cell) if cell.isdecimal() else {"true": True, "false": False}.get(cell, cell)


def compute_values(case: Row) -> Row:
    keys = {key: cell for key, cell in case.items() if cell and key not in (*SETTINGS, *VALUES)}
    model = MODELS[case["model"]](**{key: hyperparameter(cell) for key, cell in keys.items()})
    model.train(case["mode"] == "train")
    seed = int(case["seed"])
    next_stream = seed_parameters(model, seed)
    values = dict.fromkeys(VALUES, "") | {"params": str(sum(each.numel() for each in model.parameters()))}

    if case["precision"]:
        quantise_weights(model, case["precision"])
    if case["ranks"] and any(isinstance(each, nn.BatchNorm2d) for each in model.modules()):
        model.network = DataParallel(model.network, int(case["ranks"]))
    if case["mode"] == "prefill":
        use_prefill(model)
    if case["mode"] == "decode":
        use_decode(model, seed, next_stream)

    values["step_flops"] = str(step_flops(model))
    with torch.no_grad():
        outputs = model()
    values["loss"] = f"{model.loss(outputs).item():.9g}"
    values["checksum"] = " ".join(f"{each:.6g}" for each in checksum(outputs, seed))
    if model.training:
        rate = float(case["learning_rate"])
        values |= train(model, make_optimizer(case["optimizer"], model.parameters(), rate))
    return values


def agree(stored: str, computed: str, tolerance: float) -> bool:
    """By the Euclidean distance between the cells' numbers."""
    a, b = ([float(word) for word in cell.split()] for cell in (stored, computed))
    return len(a) == len(b) and math.dist(a, b) <= tolerance * math.hypot(*b)


def check(rows: list[Row]) -> bool:
    reproduced = 0
    for line, row in enumerate(rows, start=2):
        values = compute_values(row)
        wrong = [name for name, tolerance in VALUES.items() if not agree(row[name], values[name], tolerance)]
        for name in wrong:
            print(f"line {line} ({row['model']}): {name} is '{row[name]}', but should be '{values[name]}'")
        reproduced += not wrong
    print(f"{reproduced} of {len(rows)} rows are reproduced")
    return 0 < reproduced == len(rows)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    golden = Path(__file__).resolve().parents[2] / "configs/golden.csv"
    parser.add_argument("file", nargs="?", type=Path, default=golden, help="default: configs/golden.csv")
    parser.add_argument(
        "--check", action="store_true", help="print only the values that differ from the file's"
    )
    arguments = parser.parse_args()

    torch.set_default_dtype(torch.float64)
    reader = csv.DictReader(arguments.file.read_text(encoding="utf-8").splitlines(), restval="")
    rows = list(reader)
    if arguments.check:
        return 0 if check(rows) else 1
    writer = csv.DictWriter(sys.stdout, reader.fieldnames or [], lineterminator="\n")
    writer.writeheader()
    writer.writerows(row | compute_values(row) for row in rows)
    return 0


if __name__ == "__main__":
    sys.exit(main())
