"""Attention, its caches, and rotary positions."""

import math
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array, lax

from ... import heads
from ...graph import Graph
from ...ops import PastId, TensorId
from ..trace import Cache, JaxOp, Trace
from .rows import rms_norm


def _split_heads(t: Trace, x: Array, parts: int, count: int) -> list[Array]:
    """[batch, length, parts * E] -> parts of [batch, length, heads, E / heads], with the length moved."""
    shape = (*x.shape[:2], count, -1)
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


def _write_cache(t: Trace, cache: TensorId, key: Array, value: Array) -> Cache:
    """Updates the last positions. In prefill those are all, but only an update reuses the donated buffer."""
    keys, values = t.caches[cache]
    first = keys.shape[t.length_axis] - key.shape[t.length_axis]
    t.caches[cache] = (
        lax.dynamic_update_slice_in_dim(keys, key, first, t.length_axis),
        lax.dynamic_update_slice_in_dim(values, value, first, t.length_axis),
    )
    return t.caches[cache]


@dataclass(frozen=True)
class Attention(JaxOp, name="attention"):
    attends = True

    input: TensorId
    memory: TensorId | None = None
    heads: int = 1
    causal: bool = False

    def compute(self, t: Trace) -> Array:
        if self.memory is None:
            query, keys, values = _split_heads(t, t[self.input], 3, self.heads)
        else:
            (query,) = _split_heads(t, t[self.input], 1, self.heads)
            keys, values = _split_heads(t, t[self.memory], 2, self.heads)
        return _attend(t, query, keys, values, self.causal)


@dataclass(frozen=True)
class CachedAttention(JaxOp, name="cached_attention"):
    attends = True

    input: TensorId
    past: PastId | None = None
    heads: int = 1

    def prefilled_cache(self, t: Trace) -> Cache:
        qkv = jnp.zeros(t.graph.tensors[self.input].shape, t.dtype)
        if self.past is not None:
            qkv = jnp.concatenate([t[self.past], qkv], axis=1)
        _, keys, values = _split_heads(t, qkv, 3, self.heads)
        return keys, values

    def compute(self, t: Trace) -> Array:
        query, key, value = _split_heads(t, t[self.input], 3, self.heads)
        return _attend(t, query, *_write_cache(t, self.input, key, value), causal=False)


def _grouped_heads(op: heads.GroupedHeads, t: Trace) -> list[Array]:
    """Q, K and V, each [batch, length, its heads, D]."""
    x = t[op.input]
    size = x.shape[2] // op.all_heads()
    parts = jnp.split(x, [op.heads * size, (op.heads + op.kv_heads) * size], axis=2)
    return [part.reshape(*x.shape[:2], -1, size) for part in parts]


class Rotary(heads.Rotary, JaxOp, name="rotary"):
    def compute(self, t: Trace) -> Array:
        angles = self.angles(t.graph)
        if angles not in t.tables:
            t.tables[angles] = [jnp.asarray(each) for each in angles.cos_and_sin()]
        cos, sin = t.tables[angles]

        def rotate(part: Array, scale: TensorId | None) -> Array:
            x = part.astype(jnp.float32)
            a, b = jnp.split(x if scale is None else rms_norm(x, t.wide(scale), self.epsilon), 2, axis=3)
            return jnp.concatenate([a * cos - b * sin, b * cos + a * sin], axis=3).astype(part.dtype)

        query, key, value = _grouped_heads(self, t)
        parts = rotate(query, self.query_scale), rotate(key, self.key_scale), value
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


class GroupedAttention(heads.GroupedAttention, JaxOp, name="grouped_attention"):
    attends = True

    def cache_shape(self, graph: Graph) -> heads.KeysShape | None:
        return self.keys_shape(graph) if self.writes_cache else None

    def compute(self, t: Trace) -> Array:
        query, key, value = (part.swapaxes(1, t.length_axis) for part in _grouped_heads(self, t))
        if self.writes_cache:
            _write_cache(t, self.input, key, value)
        return _attend_in_groups(t, query, key, value, causal=True)


class GroupedCachedAttention(heads.GroupedCachedAttention, JaxOp, name="grouped_cached_attention"):
    attends = True

    def cache_shape(self, graph: Graph) -> heads.KeysShape:
        return self.keys_shape(graph)

    def compute(self, t: Trace) -> Array:
        query, key, value = (part.swapaxes(1, t.length_axis) for part in _grouped_heads(self, t))
        return _attend_in_groups(t, query, *_write_cache(t, self.input, key, value), causal=False)
