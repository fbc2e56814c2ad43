"""Ops on images, which are stored as NHWC."""

from dataclasses import dataclass
from functools import partial

import jax.numpy as jnp
from jax import Array, lax

from ... import ops
from ...ops import TensorId
from ..layout import Axes
from ..trace import JaxOp, Trace
from .rows import biased, finish, in_eight_bits, normalise


def _concat(inputs: list[TensorId], t: Trace) -> Array:
    return jnp.concatenate([t[each] for each in inputs], axis=3)


class Conv(ops.Conv, JaxOp, name="conv"):
    def preferred_axes(self) -> dict[TensorId, Axes]:
        return {self.weight: (2, 3, 1, 0)}

    def compute(self, t: Trace) -> Array:
        convolve = partial(
            lax.conv_general_dilated,
            window_strides=(self.stride, self.stride),
            padding=[(self.padding, self.padding)] * 2,
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
            feature_group_count=self.groups,
        )
        if t.graph.quantises(self):  # on a GPU, XLA's int8 convolutions cannot give int32
            return in_eight_bits(self, t, partial(convolve, preferred_element_type=jnp.float32))
        y = convolve(t[self.input], t[self.weight])
        return finish(self, t, y if self.bias is None else biased(y, t[self.bias]))


class BatchNorm(ops.BatchNorm, JaxOp, name="batch_norm"):
    def compute(self, t: Trace) -> Array:
        x = _concat(self.inputs, t).astype(jnp.float32)
        mean, variance = (x.mean((0, 1, 2)), x.var((0, 1, 2))) if t.graph.training else (0.0, 1.0)
        return finish(self, t, normalise(self, t, x, mean, variance))


@dataclass(frozen=True)
class Concat(JaxOp, name="concat"):
    inputs: list[TensorId]

    def compute(self, t: Trace) -> Array:
        return _concat(self.inputs, t)


class Pool(ops.Pool, JaxOp, name="pool"):
    def _padding(self, size: int) -> tuple[int, int]:
        last_start = size + 2 * self.padding - self.window
        overhang = -last_start % self.stride if self.round_up else 0
        return self.padding, self.padding + (overhang if last_start + overhang < size + self.padding else 0)

    def compute(self, t: Trace) -> Array:
        x, window, strides = t[self.input], (1, self.window, self.window, 1), (1, self.stride, self.stride, 1)
        if self.kind == "average":
            return lax.reduce_window(x, 0.0, lax.add, window, strides, "VALID") / self.window**2
        padding = [(0, 0), *map(self._padding, x.shape[1:3]), (0, 0)]
        return lax.reduce_window(x, -jnp.inf, lax.max, window, strides, padding)


class GlobalPool(ops.Unary, JaxOp, name="global_pool"):
    def compute(self, t: Trace) -> Array:
        return t.wide(self.input).mean((1, 2))


@dataclass(frozen=True)
class Upsample(JaxOp, name="upsample"):
    input: TensorId
    size: int

    def compute(self, t: Trace) -> Array:
        return t[self.input].repeat(2, axis=1).repeat(2, axis=2)[:, : self.size, : self.size]
