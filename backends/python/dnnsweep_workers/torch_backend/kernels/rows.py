"""Ops over the last axis, and on single elements."""

import math
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from ... import ops
from ...ops import TensorId
from ..lowering import Kernel, Lowering, TorchOp
from ..quantised import Linear
from ..tensors import Values


def finish(op: ops.Dense | ops.Conv | ops.BatchNorm, v: Values, y: Tensor, in_place: bool = True) -> Tensor:
    if op.residual is not None:
        y = y.add_(v[op.residual]) if in_place else y + v[op.residual]
    if op.activation == "relu":
        return F.relu(y, in_place)
    return F.relu6(y, in_place) if op.activation == "relu6" else y


def rms_norm(x: Tensor, scale: Tensor, epsilon: float) -> Tensor:
    # The fused kernel needs a scale of the input's type, and autocast does not round it.
    return F.rms_norm(x, scale.shape, scale.to(x.dtype), epsilon)


def swiglu(x: Tensor) -> Tensor:
    gate, up = x.chunk(2, -1)
    return F.silu(gate) * up


class Dense(ops.Dense, TorchOp, name="dense"):
    def lower(self, at: Lowering, v: Values) -> Kernel:
        if not at.graph.quantises(self):
            return self.compute
        rows = math.prod(at.graph.tensors[self.input].shape[:-1])
        return partial(self._quantised, at.quantised.linear(self.matmuls(at.graph)[0], [rows]))

    def compute(self, v: Values) -> Tensor:
        y = F.linear(v[self.input], v[self.weight], None if self.bias is None else v[self.bias])
        # With more axes y is a view, and autograd pays for changing a view with a copy.
        return finish(self, v, y, in_place=y.dim() == 2 or not y.requires_grad)

    def _quantised(self, linear: Linear, v: Values) -> Tensor:
        x, bias = v[self.input], None if self.bias is None else v[self.bias]
        y = linear.parts[0](linear.prepare(x.reshape(-1, x.shape[-1])), bias)
        return finish(self, v, y.to(x.dtype).reshape(*x.shape[:-1], -1))


@dataclass(frozen=True)
class LayerNorm(TorchOp, name="layer_norm"):
    input: TensorId
    scale: TensorId
    shift: TensorId
    epsilon: float = 1e-5

    def compute(self, v: Values) -> Tensor:
        return F.layer_norm(v[self.input], v[self.scale].shape, v[self.scale], v[self.shift], self.epsilon)


@dataclass(frozen=True)
class RmsNorm(TorchOp, name="rms_norm"):
    input: TensorId
    scale: TensorId
    epsilon: float = 1e-5

    def compute(self, v: Values) -> Tensor:
        return rms_norm(v[self.input], v[self.scale], self.epsilon)


class Relu(ops.Unary, TorchOp, name="relu"):
    def compute(self, v: Values) -> Tensor:
        return F.relu(v[self.input])


class Gelu(ops.Unary, TorchOp, name="gelu"):
    def compute(self, v: Values) -> Tensor:
        return F.gelu(v[self.input])


class SwiGlu(ops.Unary, TorchOp, name="swiglu"):
    def compute(self, v: Values) -> Tensor:
        return swiglu(v[self.input])


class LastPosition(ops.Unary, TorchOp, name="last_position"):
    def compute(self, v: Values) -> Tensor:
        return v[self.input][:, -1:]


@dataclass(frozen=True)
class Embedding(TorchOp, name="embedding"):
    tokens: TensorId
    table: TensorId
    positions: TensorId | None = None
    first_position: int = 0

    def lower(self, at: Lowering, v: Values) -> Kernel:
        return partial(self._look_up, at.dtype)

    def _look_up(self, dtype: torch.dtype, v: Values) -> Tensor:
        y = F.embedding(v[self.tokens], v[self.table])
        if self.positions is not None:
            y = y + v[self.positions][self.first_position : self.first_position + y.shape[1]]
        return y.to(dtype)
