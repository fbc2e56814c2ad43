"""The seeded data and the checksum of docs/models.md, implemented independently of the workers'."""

import math

import numpy as np
import torch
from torch import Tensor, nn

INPUT_STREAM = 0
LABEL_STREAM = 1
FIRST_PARAMETER_STREAM = 2
SIGN_STREAM = 2**32
FIRST_CHOICE_STREAM = 2**33
CHECKSUM_SIZE = 16


def mix(z: np.ndarray) -> np.ndarray:
    z = z + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        z = (z ^ (z >> np.uint64(shift))) * np.uint64(factor)
    return z ^ (z >> np.uint64(31))


class Stream:
    """Each draw continues at the index where the last one ended."""

    def __init__(self, seed: int, stream: int) -> None:
        self._next = mix(mix(np.array([seed], np.uint64)) + np.uint64(stream))

    def bits(self, *shape: int) -> Tensor:
        count = math.prod(shape)
        bits = mix(self._next + np.arange(count, dtype=np.uint64)) >> np.uint64(40)
        self._next += np.uint64(count)
        return torch.from_numpy(bits.astype(np.int64)).reshape(shape)

    def integers(self, limit: int, *shape: int) -> Tensor:
        """In [0, limit)."""
        return self.bits(*shape) * limit >> 24

    def reals(self, *shape: int) -> Tensor:
        """In [-1, 1), of the default type. They are exact in float32 too."""
        return self.bits(*shape) / 2**23 - 1


class LastNorm(nn.BatchNorm2d):
    """The last batch norm of a block's body, whose scale starts lower."""


class DenseTable(nn.Embedding):
    """A token table that is seeded as a dense weight."""


def _offset_and_range(layer: nn.Module, name: str, parameter: Tensor) -> tuple[float, float]:
    match layer, name:
        case nn.Conv2d() | nn.Linear() | DenseTable(), "weight":
            return 0, math.sqrt(6 / parameter[0].numel())
        case nn.Conv2d() | nn.Linear(), "bias":
            return 0, 0.01
        case nn.RNNBase(), _:
            return 0, math.sqrt(1 / layer.hidden_size) if name.startswith("weight") else 0.01
        case nn.Embedding(), "weight":
            return 0, 1
        case LastNorm(), "weight":
            return 0.25, 0.1
        case nn.BatchNorm2d() | nn.LayerNorm() | nn.RMSNorm(), "weight":
            return 1, 0.1
        case nn.BatchNorm2d() | nn.LayerNorm(), "bias":
            return 0, 0.1
    raise TypeError(f"there is no rule for the {name} of {layer}")


def seed_parameters(model: nn.Module, seed: int) -> int:
    """Parameters take their streams in the order in which the model registers them. Returns the next one."""
    for stream, (path, parameter) in enumerate(model.named_parameters(), FIRST_PARAMETER_STREAM):
        owner, _, name = path.rpartition(".")
        offset, extent = _offset_and_range(model.get_submodule(owner), name, parameter)
        parameter.detach().copy_(offset + extent * Stream(seed, stream).reals(*parameter.shape).double())
    return stream + 1


def checksum(outputs: list[Tensor], seed: int) -> list[float]:
    logits = torch.cat([output.detach().cpu().double().flatten() for output in outputs])
    signed = torch.where(Stream(seed, SIGN_STREAM).bits(len(logits)) < 2**23, logits, -logits)
    return [float(signed[j::CHECKSUM_SIZE].sum()) for j in range(CHECKSUM_SIZE)]
