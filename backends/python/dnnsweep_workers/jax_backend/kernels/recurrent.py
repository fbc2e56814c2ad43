"""Recurrent cells."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from ... import ops
from ...ops import TensorId
from ..layout import Axes
from ..trace import JaxOp, Trace
from .rows import biased


def _cell(kind: str, from_input: Array, from_state: Array, h: Array, c: Array) -> tuple[Array, Array]:
    if kind == "rnn":
        return jnp.tanh(from_input + from_state), c
    if kind == "lstm":
        i, f, g, o = jnp.split(from_input + from_state, 4, axis=1)
        c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
        return jax.nn.sigmoid(o) * jnp.tanh(c), c
    (xr, xz, xn), (hr, hz, hn) = jnp.split(from_input, 3, axis=1), jnp.split(from_state, 3, axis=1)
    z = jax.nn.sigmoid(xz + hz)
    return (1 - z) * jnp.tanh(xn + jax.nn.sigmoid(xr + hr) * hn) + z * h, c


def _scan_layer(kind: str, from_inputs: Array, weight: Array, bias: Array) -> Array:
    def advance(state: tuple[Array, Array], from_input: Array) -> tuple[tuple[Array, Array], Array]:
        h, c = _cell(kind, from_input, state[0] @ weight + bias, *state)
        return (h, c), h

    zeros = jnp.zeros((from_inputs.shape[1], weight.shape[0]), weight.dtype)
    return lax.scan(advance, (zeros, zeros), from_inputs)[1]


class Recurrent(ops.Recurrent, JaxOp, name="recurrent"):
    def preferred_axes(self) -> dict[TensorId, Axes]:
        return dict.fromkeys(self.input_weights + self.state_weights, (1, 0))

    def compute(self, t: Trace) -> Array:
        x = t[self.input]
        for input_weight, state_weight, input_bias, state_bias in self.layers():
            from_inputs = biased(x @ t.matrix(input_weight), t[input_bias])  # one matmul for all positions
            x = _scan_layer(self.cell, from_inputs, t.matrix(state_weight), t[state_bias])
        return x
