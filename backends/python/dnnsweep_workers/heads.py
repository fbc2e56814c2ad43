"""The shapes of grouped heads, and the tables of rotary positions, which are computed at load."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .graph import Graph
from .ops import Op, SeededId, TensorId

_ROTARY_BASE = 10000.0

KeysShape = tuple[int, int, int, int]
"""[batch, kv_heads, length, D] of all an op's keys, cached or new, and of its values."""


class Angles(NamedTuple):
    """What a table depends on. The layers of a model have equal angles, and share one table."""

    first_position: int
    length: int
    head_size: int

    def cos_and_sin(self) -> tuple[np.ndarray, np.ndarray]:
        """Each is [length, 1, head_size / 2] in float32, from angles in float64."""
        positions = np.arange(self.first_position, self.first_position + self.length)
        frequencies = _ROTARY_BASE ** (-np.arange(0, self.head_size, 2) / self.head_size)
        angles = positions[:, None, None] * frequencies
        return np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)


@dataclass(frozen=True)
class GroupedHeads(Op):
    """An op on [batch, length, (heads + 2 kv_heads) * D]."""

    input: TensorId
    heads: int = 1
    kv_heads: int = 1

    def all_heads(self) -> int:
        return self.heads + 2 * self.kv_heads

    def keys_shape(self, graph: Graph) -> KeysShape:
        batch, length, width = graph.tensors[self.input].shape
        return batch, self.kv_heads, length, width // self.all_heads()


@dataclass(frozen=True)
class Rotary(GroupedHeads):
    first_position: int = 0
    query_scale: TensorId | None = None
    key_scale: TensorId | None = None
    epsilon: float = 1e-5

    def angles(self, graph: Graph) -> Angles:
        return Angles(self.first_position, *self.keys_shape(graph)[2:])


@dataclass(frozen=True)
class GroupedAttention(GroupedHeads):
    writes_cache: bool = False

    def cache_size(self, graph: Graph) -> int:
        return 2 * math.prod(self.keys_shape(graph)) if self.writes_cache else 0


@dataclass(frozen=True)
class GroupedCachedAttention(GroupedHeads):
    keys: SeededId | None = None
    values: SeededId | None = None

    def keys_shape(self, graph: Graph) -> KeysShape:
        batch, heads, length, size = super().keys_shape(graph)
        return batch, heads, length + (0 if self.keys is None else graph.tensors[self.keys].shape[1]), size
