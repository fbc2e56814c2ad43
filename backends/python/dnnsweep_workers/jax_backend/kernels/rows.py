"""Ops over the last axis, and on single elements."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array, lax

from ... import ops
from ...ops import TensorId
from ..eight_bit import eight_bit_matmul, quantised, scaled_sums
from ..layout import Axes, Packed
from ..trace import JaxOp, Trace


def biased(y: Array, bias: Array) -> Array:
    """Adds in fp32, or the bias's gradient would be summed over the batch in 16 bits."""
    return (y.astype(jnp.float32) + bias.astype(jnp.float32)).astype(y.dtype)


def finish(op: ops.Dense | ops.Conv | ops.BatchNorm, t: Trace, y: Array) -> Array:
    if op.residual is not None:
        y += t[op.residual]
    if op.activation == "relu":
        return jax.nn.relu(y)
    return jax.nn.relu6(y) if op.activation == "relu6" else y


def in_eight_bits(op: ops.Dense | ops.Conv, t: Trace, multiply: Callable[[Array, Array], Array]) -> Array:
    y = scaled_sums(t, op.input, quantised(t, op.input, t.values[op.input]), Packed(op.weight), multiply)
    return finish(op, t, y if op.bias is None else y + t.wide(op.bias))


def normalise(op: "ops.BatchNorm | LayerNorm", t: Trace, x: Array, mean: Array, variance: Array) -> Array:
    return (x - mean) * (lax.rsqrt(variance + op.epsilon) * t.wide(op.scale)) + t.wide(op.shift)


def rms_norm(x: Array, scale: Array, epsilon: float) -> Array:
    return x * lax.rsqrt(jnp.square(x).mean(-1, keepdims=True) + epsilon) * scale


def swiglu(x: Array) -> Array:
    gate, up = jnp.split(x, 2, axis=-1)
    return jax.nn.silu(gate) * up


class Dense(ops.Dense, JaxOp, name="dense"):
    over_last_axis = True

    def preferred_axes(self) -> dict[TensorId, Axes]:
        return {self.weight: (1, 0)}

    def compute(self, t: Trace) -> Array:
        if t.graph.quantises(self):
            return in_eight_bits(self, t, eight_bit_matmul)
        y = t[self.input] @ t.matrix(self.weight)
        return finish(self, t, y if self.bias is None else biased(y, t[self.bias]))


@dataclass(frozen=True)
class LayerNorm(JaxOp, name="layer_norm"):
    over_last_axis = True

    input: TensorId
    scale: TensorId
    shift: TensorId
    epsilon: float = 1e-5

    def compute(self, t: Trace) -> Array:
        x = t.wide(self.input)
        return normalise(self, t, x, x.mean(-1, keepdims=True), x.var(-1, keepdims=True))


@dataclass(frozen=True)
class RmsNorm(JaxOp, name="rms_norm"):
    over_last_axis = True

    input: TensorId
    scale: TensorId
    epsilon: float = 1e-5

    def compute(self, t: Trace) -> Array:
        return rms_norm(t.wide(self.input), t.wide(self.scale), self.epsilon)


class Relu(ops.Unary, JaxOp, name="relu"):
    def compute(self, t: Trace) -> Array:
        return jax.nn.relu(t[self.input])


class Gelu(ops.Unary, JaxOp, name="gelu"):
    def compute(self, t: Trace) -> Array:
        return jax.nn.gelu(t[self.input], approximate=False)


class SwiGlu(ops.Unary, JaxOp, name="swiglu"):
    over_last_axis = True

    def compute(self, t: Trace) -> Array:
        return swiglu(t[self.input])


class LastPosition(ops.Unary, JaxOp, name="last_position"):
    def compute(self, t: Trace) -> Array:
        # Without the barrier, XLA is free to compute the last layer at this position alone.
        return lax.optimization_barrier(t[self.input])[:, -1:]


@dataclass(frozen=True)
class Embedding(JaxOp, name="embedding"):
    tokens: TensorId
    table: TensorId
    positions: TensorId | None = None
    first_position: int = 0

    def preferred_axes(self) -> dict[TensorId, Axes]:
        """A tied table stays in its logical order."""
        return {each: (0, 1) for each in (self.table, self.positions) if each is not None}

    def compute(self, t: Trace) -> Array:
        y = t.values[self.table][t.values[self.tokens]]
        if self.positions is not None:
            y += t.values[self.positions][self.first_position : self.first_position + y.shape[1]]
        return y
