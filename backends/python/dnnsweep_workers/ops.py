"""What the code outside a framework's `kernels` knows of an op. models/graph/ops.hpp defines the ops.

An op is a class in `kernels`, whose fields are those of its node. It may derive from a class here, and must
if it is a loss or one of the ops that quantise.py looks into.
"""

from __future__ import annotations

import importlib
import pkgutil
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple, NewType

if TYPE_CHECKING:
    from .graph import Graph

TensorId = NewType("TensorId", int)
"""An index into Graph.tensors."""
PastId = NewType("PastId", TensorId)
"""A tensor whose values fill a cache at load. No step reads it."""
SeededId = NewType("SeededId", TensorId)
"""A tensor that an op seeds straight into its cache, so that it needs no memory of its own."""

Activation = Literal["none", "relu", "relu6"]

FOCAL_ALPHA = 0.25
HUBER_DELTA = 0.1

OPS: dict[str, type[Op]] = {}
"""The ops of the framework that this process has imported."""


class MatmulOperands(NamedTuple):
    input: TensorId  # an input that exists only inside an op goes by the id of the weight
    weight: TensorId


@dataclass(frozen=True)
class Op:
    name: ClassVar[str]

    def __init_subclass__(cls, name: str = "") -> None:
        if name in OPS:
            raise TypeError(f"{OPS[name].__module__} already has an op called {name}")
        if name:
            cls.name = name
            OPS[name] = cls

    def _tensors(self, annotation: str) -> list[TensorId]:
        found: list[TensorId] = []
        for field in fields(self):
            value = getattr(self, field.name)
            if annotation in str(field.type) and value is not None:
                found += value if isinstance(value, list) else [value]
        return found

    def operands(self) -> list[TensorId]:
        """The tensors that a step reads."""
        return self._tensors("TensorId")

    def pasts(self) -> list[TensorId]:
        return self._tensors("PastId")

    def seeded(self) -> list[TensorId]:
        return self._tensors("SeededId")

    def matmuls(self, graph: Graph) -> list[MatmulOperands]:
        """Those that a quantised precision covers, as in models/graph/quantisation.hpp."""
        return []

    def cache_size(self, graph: Graph) -> int:
        """The values that every step stores in memory of the op's own."""
        return 0


def import_ops(package: str) -> None:
    """Registers the ops of every module in a package."""
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        importlib.import_module(f"{package}.{module.name}")


@dataclass(frozen=True)
class Unary(Op):
    input: TensorId


@dataclass(frozen=True)
class Dense(Op):
    input: TensorId
    weight: TensorId
    bias: TensorId | None = None
    residual: TensorId | None = None
    activation: Activation = "none"

    def matmuls(self, graph: Graph) -> list[MatmulOperands]:
        return [MatmulOperands(self.input, self.weight)]


@dataclass(frozen=True)
class Conv(Op):
    input: TensorId
    weight: TensorId
    bias: TensorId | None = None
    residual: TensorId | None = None
    stride: int = 1
    padding: int = 0
    groups: int = 1
    activation: Activation = "none"

    def matmuls(self, graph: Graph) -> list[MatmulOperands]:
        covered = graph.quantises_inputs and self.groups == 1 and graph.tensors[self.input].shape[1] >= 16
        return [MatmulOperands(self.input, self.weight)] if covered else []


@dataclass(frozen=True)
class BatchNorm(Op):
    inputs: list[TensorId]
    scale: TensorId
    shift: TensorId
    residual: TensorId | None = None
    activation: Activation = "none"
    epsilon: float = 1e-5


@dataclass(frozen=True)
class Pool(Op):
    input: TensorId
    kind: Literal["max", "average"] = "max"
    window: int = 1
    stride: int = 1
    padding: int = 0
    round_up: bool = False


@dataclass(frozen=True)
class Recurrent(Op):
    input: TensorId
    cell: Literal["rnn", "lstm", "gru"]
    input_weights: list[TensorId]
    state_weights: list[TensorId]
    input_biases: list[TensorId]
    state_biases: list[TensorId]

    def layers(self) -> list[tuple[TensorId, TensorId, TensorId, TensorId]]:
        lists = self.input_weights, self.state_weights, self.input_biases, self.state_biases
        return list(zip(*lists, strict=True))


@dataclass(frozen=True)
class Loss(Op):
    input: TensorId
    target: TensorId
    weight: float = 1
