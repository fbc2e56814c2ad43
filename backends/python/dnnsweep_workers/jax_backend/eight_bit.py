"""Matmuls and convolutions in int8 and fp8."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from ..ops import TensorId
from ..quantise import FP8_LARGEST
from .layout import EIGHT_BIT_DTYPES, Packed
from .trace import Trace

_LEAST_INT8_ROWS = 2  # for a single row, XLA would widen the whole weight to int32 on a CPU


def quantised(t: Trace, tensor: TensorId, x: Array) -> Array:
    """With the scale of `tensor`."""
    # XLA removes a conversion to 16 bits and back, which would move some inputs by a quantisation step.
    stored, dtype = jnp.finfo(t.dtype), EIGHT_BIT_DTYPES[str(t.graph.quantised)]
    x = lax.reduce_precision(x.astype(jnp.float32), stored.nexp, stored.nmant) * (1 / t.input_scales[tensor])
    return (jnp.rint(x).clip(-128, 127) if dtype == jnp.int8 else x.clip(-FP8_LARGEST, FP8_LARGEST)).astype(
        dtype
    )


def scaled_sums(
    t: Trace, tensor: TensorId, x: Array, weight: Packed, multiply: Callable[[Array, Array], Array]
) -> Array:
    """In fp32. `x` is quantised already, and `multiply` takes it and the weight's elements."""
    elements, scales = t.packed(weight)
    return multiply(x, elements).astype(jnp.float32) * (scales * t.input_scales[tensor])


def eight_bit_matmul(x: Array, weight: Array) -> Array:
    """Both operands may be stacks."""
    rows = x.reshape(*weight.shape[:-2], -1, x.shape[-1])
    count = rows.shape[-2]
    padded = jnp.pad(rows, [*[(0, 0)] * (rows.ndim - 2), (0, max(0, _LEAST_INT8_ROWS - count)), (0, 0)])
    sums = jnp.matmul(
        padded, weight, preferred_element_type=jnp.int32 if x.dtype == jnp.int8 else jnp.float32
    )
    return sums[..., :count, :].reshape(*x.shape[:-1], -1)
