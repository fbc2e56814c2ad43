"""Ops on images."""

from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ... import ops
from ...ops import TensorId
from ..lowering import Kernel, Lowering, TorchOp
from ..quantised import Matmul
from ..tensors import Values
from .rows import finish


def _concat(inputs: list[TensorId], v: Values) -> Tensor:
    return v[inputs[0]] if len(inputs) == 1 else torch.cat([v[each] for each in inputs], 1)


class Conv(ops.Conv, TorchOp, name="conv"):
    def lower(self, at: Lowering, v: Values) -> Kernel:
        return partial(self._quantised, at.quantised.conv(self)) if at.graph.quantises(self) else self.compute

    def compute(self, v: Values) -> Tensor:
        bias = None if self.bias is None else v[self.bias]
        x, weight, stride, padding = v[self.input], v[self.weight], self.stride, self.padding
        # A filter with one position needs no stride, and with a stride the bf16 weight gradient is wrong.
        strides = [1 if x.shape[axis] + 2 * padding == weight.shape[axis] else stride for axis in (2, 3)]
        # oneDNN's strided 1 x 1 weight gradient overruns its memory on less than a vector of channels.
        narrow = weight.shape[2] == 1 and padding == 0 and weight.shape[1] < 16
        if narrow and stride > 1 and x.is_cpu and weight.requires_grad:
            x, strides = x[:, :, ::stride, ::stride], [1, 1]
        return finish(self, v, F.conv2d(x, weight, bias, strides, padding, 1, self.groups))

    def _quantised(self, matmul: Matmul, v: Values) -> Tensor:
        return finish(self, v, matmul(v[self.input], None if self.bias is None else v[self.bias]))


class BatchNorm(ops.BatchNorm, TorchOp, name="batch_norm"):
    def lower(self, at: Lowering, v: Values) -> Kernel:
        if at.graph.training:
            return partial(self._normalise, None, None)
        mean, variance = (nn.Parameter(torch.full_like(v[self.scale], each), False) for each in (0, 1))
        return partial(self._normalise, mean, variance)

    def _normalise(self, mean: Tensor | None, variance: Tensor | None, v: Values) -> Tensor:
        # F.batch_norm makes this call, after refusing a batch with one value a channel.
        x, scale, shift = _concat(self.inputs, v), v[self.scale], v[self.shift]
        y = torch.batch_norm(x, scale, shift, mean, variance, mean is None, 0.0, self.epsilon, True)
        return finish(self, v, y)


@dataclass(frozen=True)
class Concat(TorchOp, name="concat"):
    inputs: list[TensorId]

    def compute(self, v: Values) -> Tensor:
        return _concat(self.inputs, v)


class Pool(ops.Pool, TorchOp, name="pool"):
    def compute(self, v: Values) -> Tensor:
        if self.kind == "average":
            return F.avg_pool2d(v[self.input], self.window, self.stride)
        return F.max_pool2d(v[self.input], self.window, self.stride, self.padding, ceil_mode=self.round_up)


class GlobalPool(ops.Unary, TorchOp, name="global_pool"):
    def compute(self, v: Values) -> Tensor:
        # adaptive_avg_pool2d is this mean with new strides, whose backward pass PyTorch 2.10 can miscompile.
        return v[self.input].mean((2, 3))


@dataclass(frozen=True)
class Upsample(TorchOp, name="upsample"):
    input: TensorId
    size: int

    def compute(self, v: Values) -> Tensor:
        return F.interpolate(v[self.input], size=self.size, mode="nearest")
