"""The operations of a graph, as models/graph/ops.hpp defines them."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import ClassVar, NewType

TensorId = NewType("TensorId", int)
"""An index into Graph.tensors."""

OPS: dict[str, type[Op]] = {}


@dataclass(frozen=True)
class Op:
    name: ClassVar[str]

    def __init_subclass__(cls, name: str = "") -> None:
        if name:
            cls.name = name
            OPS[name] = cls

    def operands(self) -> list[TensorId]:
        found: list[TensorId] = []
        for field in fields(self):
            value = getattr(self, field.name)
            if "TensorId" in str(field.type) and value is not None:
                found += value if isinstance(value, list) else [value]
        return found


@dataclass(frozen=True)
class Dense(Op, name="dense"):
    input: TensorId
    weight: TensorId
    bias: TensorId | None = None
    residual: TensorId | None = None
    activation: str = "none"


@dataclass(frozen=True)
class Conv(Op, name="conv"):
    input: TensorId
    weight: TensorId
    bias: TensorId | None = None
    residual: TensorId | None = None
    stride: int = 1
    padding: int = 0
    groups: int = 1
    activation: str = "none"


@dataclass(frozen=True)
class BatchNorm(Op, name="batch_norm"):
    inputs: list[TensorId]
    scale: TensorId
    shift: TensorId
    residual: TensorId | None = None
    activation: str = "none"
    epsilon: float = 1e-5


@dataclass(frozen=True)
class LayerNorm(Op, name="layer_norm"):
    input: TensorId
    scale: TensorId
    shift: TensorId
    epsilon: float = 1e-5


@dataclass(frozen=True)
class RmsNorm(Op, name="rms_norm"):
    input: TensorId
    scale: TensorId
    epsilon: float = 1e-5


@dataclass(frozen=True)
class Relu(Op, name="relu"):
    input: TensorId


@dataclass(frozen=True)
class Gelu(Op, name="gelu"):
    input: TensorId


@dataclass(frozen=True)
class SwiGlu(Op, name="swiglu"):
    input: TensorId


@dataclass(frozen=True)
class LastPosition(Op, name="last_position"):
    input: TensorId


@dataclass(frozen=True)
class Pool(Op, name="pool"):
    input: TensorId
    kind: str = "max"
    window: int = 1
    stride: int = 1
    padding: int = 0
    round_up: bool = False


@dataclass(frozen=True)
class GlobalPool(Op, name="global_pool"):
    input: TensorId


@dataclass(frozen=True)
class Concat(Op, name="concat"):
    inputs: list[TensorId]


@dataclass(frozen=True)
class Upsample(Op, name="upsample"):
    input: TensorId
    size: int


@dataclass(frozen=True)
class Embedding(Op, name="embedding"):
    tokens: TensorId
    table: TensorId
    positions: TensorId | None = None
    first_position: int = 0


@dataclass(frozen=True)
class Recurrent(Op, name="recurrent"):
    input: TensorId
    cell: str
    input_weights: list[TensorId]
    state_weights: list[TensorId]
    input_biases: list[TensorId]
    state_biases: list[TensorId]

    def layers(self) -> list[tuple[TensorId, TensorId, TensorId, TensorId]]:
        lists = self.input_weights, self.state_weights, self.input_biases, self.state_biases
        return list(zip(*lists, strict=True))


@dataclass(frozen=True)
class Attention(Op, name="attention"):
    input: TensorId
    memory: TensorId | None = None
    heads: int = 1
    causal: bool = False


@dataclass(frozen=True)
class CachedAttention(Op, name="cached_attention"):
    input: TensorId
    past: TensorId | None = None
    heads: int = 1

    def operands(self) -> list[TensorId]:
        """A step reads the cache, and not the tensor that it was filled from."""
        return [self.input]


@dataclass(frozen=True)
class GroupedHeads(Op):
    """An op on [batch, length, (heads + 2 kv_heads) * D]."""

    input: TensorId
    heads: int = 1
    kv_heads: int = 1

    def all_heads(self) -> int:
        return self.heads + 2 * self.kv_heads


@dataclass(frozen=True)
class Rotary(GroupedHeads, name="rotary"):
    base: ClassVar[float] = 10000.0

    first_position: int = 0
    query_scale: TensorId | None = None
    key_scale: TensorId | None = None
    epsilon: float = 1e-5


@dataclass(frozen=True)
class GroupedAttention(GroupedHeads, name="grouped_attention"):
    writes_cache: bool = False


@dataclass(frozen=True)
class GroupedCachedAttention(GroupedHeads, name="grouped_cached_attention"):
    keys: TensorId | None = None
    values: TensorId | None = None

    def operands(self) -> list[TensorId]:
        """A step reads the cache, and not the tensors that it was seeded as."""
        return [self.input]


@dataclass(frozen=True)
class Loss(Op):
    input: TensorId
    target: TensorId
    weight: float = 1


class SoftmaxLoss(Loss, name="softmax_loss"):
    pass


class FocalLoss(Loss, name="focal_loss"):
    alpha = 0.25


class HuberLoss(Loss, name="huber_loss"):
    delta = 0.1
