"""Attention, its caches, and rotary positions."""

from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend

from ... import heads
from ...ops import PastId, TensorId
from ..lowering import Kernel, Lowering, TorchOp
from ..tensors import Values, fill_seeded
from .rows import rms_norm


def _split_heads(x: Tensor, parts: int, count: int) -> list[Tensor]:
    """[batch, length, parts * E] -> parts of [batch, heads, length, E / heads]."""
    return [part.unflatten(2, (count, -1)).transpose(1, 2) for part in x.chunk(parts, 2)]


@dataclass(frozen=True)
class Attention(TorchOp, name="attention"):
    input: TensorId
    memory: TensorId | None = None
    heads: int = 1
    causal: bool = False

    def compute(self, v: Values) -> Tensor:
        if self.memory is None:
            qkv = _split_heads(v[self.input], 3, self.heads)
        else:
            qkv = _split_heads(v[self.input], 1, self.heads) + _split_heads(v[self.memory], 2, self.heads)
        return F.scaled_dot_product_attention(*qkv, is_causal=self.causal).transpose(1, 2).flatten(2)


@dataclass(frozen=True)
class CachedAttention(TorchOp, name="cached_attention"):
    input: TensorId
    past: PastId | None = None
    heads: int = 1

    def lower(self, at: Lowering, v: Values) -> Kernel:
        qkv = torch.zeros(at.graph.tensors[self.input].shape, dtype=at.dtype, device=at.device)
        if self.past is not None:
            qkv = torch.cat([v[self.past], qkv], 1)
        _, *parts = _split_heads(qkv, 3, self.heads)
        keys, values = (part.clone(memory_format=torch.contiguous_format) for part in parts)
        return partial(self._attend, keys, values, torch.tensor([qkv.shape[1] - 1], device=at.device))

    def _attend(self, keys: Tensor, values: Tensor, last: Tensor, v: Values) -> Tensor:
        query, key, value = _split_heads(v[self.input], 3, self.heads)
        keys[:, :, last] = key
        values[:, :, last] = value
        return F.scaled_dot_product_attention(query, keys, values).transpose(1, 2).flatten(2)


def _grouped_heads(op: heads.GroupedHeads, x: Tensor) -> list[Tensor]:
    """Q, K and V as views, each [batch, length, its heads, D]."""
    return list(x.unflatten(2, (op.all_heads(), -1)).split([op.heads, op.kv_heads, op.kv_heads], 2))


def _rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    halves = x.unflatten(3, (2, -1))
    return torch.addcmul(halves * cos, halves.flip(3), sin).flatten(3)


def _make_rotary_table(angles: heads.Angles, at: Lowering) -> list[Tensor]:
    """The factors of a head's two halves and of the swapped halves, each [length, 1, 2, D / 2]."""
    cos, sin = map(torch.from_numpy, angles.cos_and_sin())
    return [torch.stack(halves, 2).to(at.device, at.dtype) for halves in ((cos, cos), (-sin, sin))]


class Rotary(heads.Rotary, TorchOp, name="rotary"):
    def lower(self, at: Lowering, v: Values) -> Kernel:
        angles = self.angles(at.graph)
        if angles not in at.tables:
            at.tables[angles] = _make_rotary_table(angles, at)
        return partial(self._apply, *at.tables[angles])

    def _apply(self, cos: Tensor, sin: Tensor, v: Values) -> Tensor:
        if self.query_scale is None or self.key_scale is None:  # the same calls rotate Q and K
            x = v[self.input].unflatten(2, (self.all_heads(), -1))
            query_and_key, value = x.split([self.heads + self.kv_heads, self.kv_heads], 2)
            return torch.cat([_rotate(query_and_key, cos, sin), value], 2).flatten(2)
        query, key, value = _grouped_heads(self, v[self.input])
        query = _rotate(rms_norm(query, v[self.query_scale], self.epsilon), cos, sin)
        key = _rotate(rms_norm(key, v[self.key_scale], self.epsilon), cos, sin)
        return torch.cat([query, key, value], 2).flatten(2)


def _make_grouped_cache(op: heads.GroupedHeads, at: Lowering) -> list[Tensor]:
    """The keys and the values, each [batch, kv_heads, length, D]."""
    cache = [torch.zeros(op.keys_shape(at.graph), dtype=at.dtype, device=at.device) for _ in range(2)]
    for part, past in zip(cache, op.seeded(), strict=False):
        fill_seeded(part.flatten(0, 1)[:, :-1], at.graph, past)
    return cache


class GroupedAttention(heads.GroupedAttention, TorchOp, name="grouped_attention"):
    def lower(self, at: Lowering, v: Values) -> Kernel:
        cache = _make_grouped_cache(self, at) if self.writes_cache else []
        return partial(self._attend, self._fuses_groups(at), cache)

    def _fuses_groups(self, at: Lowering) -> bool:
        """Where no fused kernel takes `enable_gqa`, PyTorch repeats K and V and stores all the scores."""
        shape = at.graph.tensors[self.input].shape
        x = torch.empty(shape, dtype=at.dtype, device=at.device, requires_grad=at.graph.training)
        qkv = [part.transpose(1, 2) for part in _grouped_heads(self, x)]
        return bool(torch._fused_sdp_choice(*qkv, is_causal=True, enable_gqa=True) != SDPBackend.MATH.value)

    def _attend(self, fused: bool, cache: list[Tensor], v: Values) -> Tensor:
        query, key, value = [part.transpose(1, 2) for part in _grouped_heads(self, v[self.input])]
        if self.writes_cache:
            cache[0].copy_(key)
            cache[1].copy_(value)
        if fused or self.heads == self.kv_heads:
            y = F.scaled_dot_product_attention(query, key, value, is_causal=True, enable_gqa=fused)
        else:
            # Each group is one sequence of a larger batch, in which K and V have a stride of 0 between heads.
            groups = query.unflatten(1, (self.kv_heads, -1)).flatten(0, 1)
            key, value = [part.flatten(0, 1).unsqueeze(1).expand_as(groups) for part in (key, value)]
            y = F.scaled_dot_product_attention(groups, key, value, is_causal=True).reshape(query.shape)
        return y.transpose(1, 2).flatten(2)


class GroupedCachedAttention(heads.GroupedCachedAttention, TorchOp, name="grouped_cached_attention"):
    def lower(self, at: Lowering, v: Values) -> Kernel:
        keys, values = _make_grouped_cache(self, at)
        return partial(self._attend, keys, values, torch.tensor([keys.shape[2] - 1], device=at.device))

    def _attend(self, keys: Tensor, values: Tensor, last: Tensor, v: Values) -> Tensor:
        query, key, value = _grouped_heads(self, v[self.input])
        keys[:, :, last] = key.transpose(1, 2)
        values[:, :, last] = value.transpose(1, 2)
        # A group's queries are given as positions of one head, so that its keys and values are read once.
        groups = query.squeeze(1).unflatten(1, (self.kv_heads, -1))
        return F.scaled_dot_product_attention(groups, keys, values).flatten(1).unsqueeze(1)
