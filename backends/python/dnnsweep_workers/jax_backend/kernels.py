"""Each op in jax.numpy and lax, on tensors stored as layout.py says."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from .. import ops
from ..errors import UnsupportedError
from ..graph import Graph, Node
from ..ops import TensorId
from ..quantise import FP8_LARGEST, InputScales
from ..rotary import Angles, angles_of
from .layout import Axes

Values = dict[TensorId, Array]
Caches = dict[TensorId, tuple[Array, Array]]
"""Keys and values, with their positions on the `length_axis`, by the input of their node."""

DTYPES = {"fp32": jnp.float32, "tf32": jnp.float32, "bf16": jnp.bfloat16, "fp16": jnp.float16}
# By default, JAX multiplies fp32 in tf32 on a GPU and in bf16 on a TPU.
MATMUL_PRECISIONS = {"fp32": "float32", "tf32": "tensorfloat32", "bf16": "bfloat16", "fp16": "bfloat16"}

EIGHT_BIT_DTYPES = {"int8": jnp.int8, "fp8": jnp.float8_e4m3fn}

_LEAST_INT8_ROWS = 2  # for a single row, XLA would widen the whole weight to int32 on a CPU

_OverLastAxis = ops.Dense | ops.LayerNorm | ops.RmsNorm | ops.SwiGlu | ops.SoftmaxLoss


class EightBitIds(NamedTuple):
    """Where the values have a quantised weight and its fp32 scales. The graph has no tensors of these ids."""

    elements: TensorId
    scales: TensorId

    @classmethod
    def of(cls, graph: Graph, weight: TensorId) -> "EightBitIds":
        return cls(*(TensorId(weight + part * len(graph.tensors)) for part in (1, 2)))


def length_axis(cudnn_attention: bool) -> int:
    """Of queries, keys and values: cuDNN takes the positions before the heads."""
    return 1 if cudnn_attention else 2


@dataclass
class Trace:
    """One pass over some nodes, under jax.jit."""

    graph: Graph
    axes: dict[TensorId, Axes]
    values: Values
    cudnn_attention: bool
    caches: Caches = field(default_factory=dict)
    input_scales: InputScales = field(default_factory=dict)
    rotary_tables: dict[Angles, list[Array]] = field(default_factory=dict)

    @property
    def length_axis(self) -> int:
        return length_axis(self.cudnn_attention)

    def __getitem__(self, tensor: TensorId) -> Array:
        """In the case's precision."""
        return self.values[tensor].astype(DTYPES[self.graph.precision])

    def wide(self, tensor: TensorId) -> Array:
        return self.values[tensor].astype(jnp.float32)

    def matrix(self, weight: TensorId) -> Array:
        """[in, out]."""
        return self[weight] if self.axes[weight] == (1, 0) else self[weight].T

    def run(self, nodes: list[Node]) -> Values:
        """Applies the function of each op's name."""
        with jax.default_matmul_precision(MATMUL_PRECISIONS[self.graph.precision]):
            for node in nodes:
                op = node.op
                if isinstance(op, _OverLastAxis) and self[op.input].ndim == 4:
                    raise UnsupportedError(f"this backend has no {op.name} over the last axis of an image")
                y = globals()[op.name](op, self)
                self.values[node.output] = (
                    y if isinstance(op, ops.Loss) else y.astype(DTYPES[self.graph.precision])
                )
        return self.values


def _biased(y: Array, bias: Array) -> Array:
    """Adds in fp32, or the bias's gradient would be summed over the batch in 16 bits."""
    return (y.astype(jnp.float32) + bias.astype(jnp.float32)).astype(y.dtype)


def _finish(op: ops.Dense | ops.Conv | ops.BatchNorm, t: Trace, y: Array) -> Array:
    if op.residual is not None:
        y += t[op.residual]
    if op.activation == "relu":
        return jax.nn.relu(y)
    return jax.nn.relu6(y) if op.activation == "relu6" else y


def _eight_bit(op: ops.Dense | ops.Conv, t: Trace, multiply: Callable[[Array, Array], Array]) -> Array:
    """`multiply` takes the quantised input and weight, and gives their sums."""
    weight, scales = (t.values[each] for each in EightBitIds.of(t.graph, op.weight))
    scale = t.input_scales[op.input]
    # XLA removes a conversion to 16 bits and back, which would move some inputs by a quantisation step.
    stored = jnp.finfo(DTYPES[t.graph.precision])
    x = lax.reduce_precision(t.wide(op.input), stored.nexp, stored.nmant) * (1 / scale)
    x = jnp.rint(x).clip(-128, 127) if weight.dtype == jnp.int8 else x.clip(-FP8_LARGEST, FP8_LARGEST)
    y = multiply(x.astype(weight.dtype), weight).astype(jnp.float32) * (scales * scale)
    return _finish(op, t, y if op.bias is None else y + t.wide(op.bias))


def eight_bit_matmul(x: Array, weight: Array) -> Array:
    rows = x.reshape(-1, x.shape[-1])
    padded = jnp.pad(rows, [(0, max(0, _LEAST_INT8_ROWS - len(rows))), (0, 0)])
    sums = jnp.matmul(
        padded, weight, preferred_element_type=jnp.int32 if x.dtype == jnp.int8 else jnp.float32
    )
    return sums[: len(rows)].reshape(*x.shape[:-1], -1)


def dense(op: ops.Dense, t: Trace) -> Array:
    if t.graph.quantises(op):
        return _eight_bit(op, t, eight_bit_matmul)
    y = t[op.input] @ t.matrix(op.weight)
    return _finish(op, t, y if op.bias is None else _biased(y, t[op.bias]))


def conv(op: ops.Conv, t: Trace) -> Array:
    convolve = partial(
        lax.conv_general_dilated,
        window_strides=(op.stride, op.stride),
        padding=[(op.padding, op.padding)] * 2,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=op.groups,
    )
    if t.graph.quantises(op):  # on a GPU, XLA's int8 convolutions cannot give int32
        return _eight_bit(op, t, partial(convolve, preferred_element_type=jnp.float32))
    y = convolve(t[op.input], t[op.weight])
    return _finish(op, t, y if op.bias is None else _biased(y, t[op.bias]))


def concat(op: ops.Concat | ops.BatchNorm, t: Trace) -> Array:
    return jnp.concatenate([t[each] for each in op.inputs], axis=3)


def _normalise(op: ops.BatchNorm | ops.LayerNorm, t: Trace, x: Array, mean: Array, variance: Array) -> Array:
    return (x - mean) * (lax.rsqrt(variance + op.epsilon) * t.wide(op.scale)) + t.wide(op.shift)


def batch_norm(op: ops.BatchNorm, t: Trace) -> Array:
    x = concat(op, t).astype(jnp.float32)
    mean, variance = (x.mean((0, 1, 2)), x.var((0, 1, 2))) if t.graph.training else (0.0, 1.0)
    return _finish(op, t, _normalise(op, t, x, mean, variance))


def layer_norm(op: ops.LayerNorm, t: Trace) -> Array:
    x = t.wide(op.input)
    return _normalise(op, t, x, x.mean(-1, keepdims=True), x.var(-1, keepdims=True))


def _rms_norm(x: Array, scale: Array, epsilon: float) -> Array:
    return x * lax.rsqrt(jnp.square(x).mean(-1, keepdims=True) + epsilon) * scale


def rms_norm(op: ops.RmsNorm, t: Trace) -> Array:
    return _rms_norm(t.wide(op.input), t.wide(op.scale), op.epsilon)


def relu(op: ops.Relu, t: Trace) -> Array:
    return jax.nn.relu(t[op.input])


def gelu(op: ops.Gelu, t: Trace) -> Array:
    return jax.nn.gelu(t[op.input], approximate=False)


def swiglu(op: ops.SwiGlu, t: Trace) -> Array:
    gate, up = jnp.split(t[op.input], 2, axis=-1)
    return jax.nn.silu(gate) * up


def last_position(op: ops.LastPosition, t: Trace) -> Array:
    # Without the barrier, XLA is free to compute the last layer at this position alone.
    return lax.optimization_barrier(t[op.input])[:, -1:]


def pool(op: ops.Pool, t: Trace) -> Array:
    window, strides = (1, op.window, op.window, 1), (1, op.stride, op.stride, 1)
    if op.kind == "average":
        return lax.reduce_window(t[op.input], 0.0, lax.add, window, strides, "VALID") / op.window**2

    def padding(size: int) -> tuple[int, int]:
        overhang = -(size + 2 * op.padding - op.window) % op.stride if op.round_up else 0
        last_start = size + 2 * op.padding + overhang - op.window
        return op.padding, op.padding + (overhang if last_start < size + op.padding else 0)

    x = t[op.input]
    return lax.reduce_window(
        x, -jnp.inf, lax.max, window, strides, [(0, 0), *map(padding, x.shape[1:3]), (0, 0)]
    )


def global_pool(op: ops.GlobalPool, t: Trace) -> Array:
    return t.wide(op.input).mean((1, 2))


def upsample(op: ops.Upsample, t: Trace) -> Array:
    return t[op.input].repeat(2, axis=1).repeat(2, axis=2)[:, : op.size, : op.size]


def embedding(op: ops.Embedding, t: Trace) -> Array:
    y = t.values[op.table][t.values[op.tokens]]
    if op.positions is not None:
        y += t.values[op.positions][op.first_position : op.first_position + y.shape[1]]
    return y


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


def recurrent(op: ops.Recurrent, t: Trace) -> Array:
    x = t[op.input]
    for input_weight, state_weight, input_bias, state_bias in op.layers():
        from_inputs = _biased(x @ t.matrix(input_weight), t[input_bias])  # one matmul for all positions
        x = _scan_layer(op.cell, from_inputs, t.matrix(state_weight), t[state_bias])
    return x


def _split_heads(t: Trace, x: Array, parts: int, heads: int) -> list[Array]:
    """[batch, length, parts * E] -> parts of [batch, length, heads, E / heads], with the length moved."""
    shape = (*x.shape[:2], heads, -1)
    return [part.reshape(shape).swapaxes(1, t.length_axis) for part in jnp.split(x, parts, axis=2)]


def _attend(t: Trace, query: Array, keys: Array, values: Array, causal: bool) -> Array:
    if t.cudnn_attention:
        y = jax.nn.dot_product_attention(query, keys, values, is_causal=causal, implementation="cudnn")
        return y.reshape(*y.shape[:2], -1)
    scores = jnp.einsum("bhqd,bhkd->bhqk", query / math.sqrt(query.shape[3]), keys).astype(jnp.float32)
    if causal:
        scores = jnp.where(jnp.tri(scores.shape[2], dtype=bool), scores, -jnp.inf)
    y = jnp.einsum("bhqk,bhkd->bqhd", jax.nn.softmax(scores).astype(values.dtype), values)
    return y.reshape(*y.shape[:2], -1)


def attention(op: ops.Attention, t: Trace) -> Array:
    if op.memory is None:
        query, keys, values = _split_heads(t, t[op.input], 3, op.heads)
    else:
        (query,) = _split_heads(t, t[op.input], 1, op.heads)
        keys, values = _split_heads(t, t[op.memory], 2, op.heads)
    return _attend(t, query, keys, values, op.causal)


def make_cache(op: ops.CachedAttention, t: Trace) -> tuple[Array, Array]:
    qkv = jnp.zeros(t.graph.tensors[op.input].shape, DTYPES[t.graph.precision])
    if op.past is not None:
        qkv = jnp.concatenate([t[op.past], qkv], axis=1)
    _, keys, values = _split_heads(t, qkv, 3, op.heads)
    return keys, values


def _write_cache(t: Trace, cache: TensorId, key: Array, value: Array) -> tuple[Array, Array]:
    """Updates the last positions. In prefill those are all, but only an update reuses the donated buffer."""
    keys, values = t.caches[cache]
    first = keys.shape[t.length_axis] - key.shape[t.length_axis]
    t.caches[cache] = (
        lax.dynamic_update_slice_in_dim(keys, key, first, t.length_axis),
        lax.dynamic_update_slice_in_dim(values, value, first, t.length_axis),
    )
    return t.caches[cache]


def cached_attention(op: ops.CachedAttention, t: Trace) -> Array:
    query, key, value = _split_heads(t, t[op.input], 3, op.heads)
    return _attend(t, query, *_write_cache(t, op.input, key, value), causal=False)


def _grouped_heads(op: ops.GroupedHeads, t: Trace) -> list[Array]:
    """Q, K and V, each [batch, length, its heads, D]."""
    x = t[op.input]
    size = x.shape[2] // op.all_heads()
    parts = jnp.split(x, [op.heads * size, (op.heads + op.kv_heads) * size], axis=2)
    return [part.reshape(*x.shape[:2], -1, size) for part in parts]


def rotary(op: ops.Rotary, t: Trace) -> Array:
    angles = angles_of(op, t.graph)
    if angles not in t.rotary_tables:
        t.rotary_tables[angles] = [jnp.asarray(each) for each in angles.cos_and_sin()]
    cos, sin = t.rotary_tables[angles]

    def rotate(heads: Array, scale: TensorId | None) -> Array:
        x = heads.astype(jnp.float32)
        a, b = jnp.split(x if scale is None else _rms_norm(x, t.wide(scale), op.epsilon), 2, axis=3)
        return jnp.concatenate([a * cos - b * sin, b * cos + a * sin], axis=3).astype(heads.dtype)

    query, key, value = _grouped_heads(op, t)
    parts = rotate(query, op.query_scale), rotate(key, op.key_scale), value
    # Attention splits this at the same places, so XLA removes both.
    return jnp.concatenate([part.reshape(*part.shape[:2], -1) for part in parts], axis=2)


def _attend_in_groups(t: Trace, query: Array, keys: Array, values: Array, causal: bool) -> Array:
    if t.cudnn_attention:  # it takes fewer heads of K and V than of Q
        return _attend(t, query, keys, values, causal)
    batch, _, length, size = query.shape
    groups = query.reshape(batch, keys.shape[1], -1, length, size)
    scores = jnp.einsum("bhgqd,bhkd->bhgqk", groups / math.sqrt(size), keys).astype(jnp.float32)
    if causal:
        scores = jnp.where(jnp.tri(length, dtype=bool), scores, -jnp.inf)
    y = jnp.einsum("bhgqk,bhkd->bqhgd", jax.nn.softmax(scores).astype(values.dtype), values)
    return y.reshape(batch, length, -1)


def grouped_attention(op: ops.GroupedAttention, t: Trace) -> Array:
    query, key, value = (part.swapaxes(1, t.length_axis) for part in _grouped_heads(op, t))
    if op.writes_cache:
        _write_cache(t, op.input, key, value)
    return _attend_in_groups(t, query, key, value, causal=True)


def grouped_cached_attention(op: ops.GroupedCachedAttention, t: Trace) -> Array:
    query, key, value = (part.swapaxes(1, t.length_axis) for part in _grouped_heads(op, t))
    return _attend_in_groups(t, query, *_write_cache(t, op.input, key, value), causal=False)


def softmax_loss(op: ops.SoftmaxLoss, t: Trace) -> Array:
    logits = t.wide(op.input)
    right = jnp.take_along_axis(logits, t.values[op.target][..., None], axis=-1)[..., 0]
    return (jax.nn.logsumexp(logits, axis=-1) - right).sum() * op.weight


def focal_loss(op: ops.FocalLoss, t: Trace) -> Array:
    labels = t.values[op.target]  # [N, H, W, anchors]
    logits = t.wide(op.input).reshape(*labels.shape, -1)
    positive = labels[..., None] == jnp.arange(logits.shape[4])
    miss = jnp.where(positive, -logits, logits)  # the logit of the wrong answer
    terms = jnp.where(positive, op.alpha, 1 - op.alpha) * jax.nn.sigmoid(miss) ** 2 * jax.nn.softplus(miss)
    return terms.sum() * op.weight


def huber_loss(op: ops.HuberLoss, t: Trace) -> Array:
    distance = jnp.abs(t.wide(op.input) - t.wide(op.target))
    terms = jnp.where(distance <= op.delta, distance**2 / 2, op.delta * (distance - op.delta / 2))
    return terms.sum() * op.weight
