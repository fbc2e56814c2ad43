"""A model as data: nodes over seeded tensors, in the order in which they run."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from typing import Any, Literal, TypeGuard, TypeVar, get_args

from .errors import UnsupportedError
from .ops import OPS, Conv, Dense, GroupedAttention, GroupedCachedAttention, GroupedHeads, Loss, Op, TensorId

T = TypeVar("T")

Mode = Literal["train", "infer", "decode", "prefill"]
Precision = Literal["fp32", "tf32", "bf16", "fp16"]
Quantised = Literal["int8", "fp8", "w8a16", "w4a16"]
PRECISIONS: tuple[Precision | Quantised, ...] = (*get_args(Precision), *get_args(Quantised))
OptimizerName = Literal["rmsprop", "sgd", "momentum", "adam"]
STATE_COUNTS = {"sgd": 0, "momentum": 1, "rmsprop": 2, "adam": 2}  # fp32 values for each parameter
Feed = Literal["device", "serial", "overlapped"]

FEATURES = [*get_args(Mode), *PRECISIONS, *get_args(OptimizerName), "ranks", "serial", "overlapped", *OPS]

_WORDS = {
    "mode": get_args(Mode),
    "precision": PRECISIONS,
    "optimizer": get_args(OptimizerName),
    "feed": get_args(Feed),
    "role": ("activation", "input", "indices", "parameter"),
    "activation": ("none", "relu", "relu6"),
    "cell": ("rnn", "lstm", "gru"),
    "kind": ("max", "average"),
}


@dataclass(frozen=True)
class Fill:
    stream: int = 0
    offset: float = 0
    scale: float = 0
    classes: int = 0
    first: int = 0
    row_gap: int = 0
    rounded: bool = False
    row_scales: tuple[float, ...] = ()  # a factor for each index of the first axis, from folding a batch norm


@dataclass(frozen=True)
class Tensor:
    shape: list[int]
    fill: Fill
    name: str = ""
    role: str = "activation"

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Node:
    op: Op
    output: TensorId
    prefill: bool = False
    place: int = 0  # among the nodes that the suite sent


@dataclass(frozen=True)
class Graph:
    tensors: list[Tensor]
    nodes: list[Node]
    mode: Mode = "train"
    precision: Precision = "fp32"  # of all that is not quantised
    quantised: Quantised | None = None
    optimizer: OptimizerName = "rmsprop"
    learning_rate: float = 0.001
    seed: int = 42
    loss_scale: float = 1
    ranks: int = 1
    feed: Feed = "device"
    batch_axis: int = 0
    rank: int = 0  # set by rank_share()

    @property
    def training(self) -> bool:
        return {"train": True, "infer": False, "decode": False, "prefill": False}[self.mode]

    def with_role(self, *roles: str) -> list[TensorId]:
        return [TensorId(place) for place, tensor in enumerate(self.tensors) if tensor.role in roles]

    @property
    def quantises_inputs(self) -> bool:
        return self.quantised in ("int8", "fp8")

    def quantises(self, op: Op) -> TypeGuard[Dense | Conv]:
        """As quantised_matmul in models/graph/quantisation.hpp."""
        if isinstance(op, Conv):
            return self.quantises_inputs and op.groups == 1 and self.tensors[op.input].shape[1] >= 16
        return isinstance(op, Dense) and self.quantised is not None

    @property
    def quantised_ops(self) -> list[Dense | Conv]:
        return [node.op for node in self.nodes if self.quantises(node.op)]

    def _only_quantised(self) -> set[TensorId]:
        """The weights that no op reads as floats."""
        others = {each for node in self.nodes if not self.quantises(node.op) for each in node.op.operands()}
        return {op.weight for op in self.quantised_ops} - others

    def given(self, inspect: bool) -> list[TensorId]:
        """The seeded tensors that a model holds unquantised. A cache takes its own, unless inspected."""
        caches = [node.op for node in self.nodes if isinstance(node.op, GroupedCachedAttention)]
        cached = set() if inspect else {each for op in caches for each in (op.keys, op.values)}
        elsewhere = cached | self._only_quantised()
        return [each for each in self.with_role("input", "indices", "parameter") if each not in elsewhere]

    def keys_shape(self, op: GroupedHeads) -> tuple[int, int, int, int]:
        """[batch, kv_heads, length, D] of all the op's keys, cached or new, and of its values."""
        batch, length, width = self.tensors[op.input].shape
        if isinstance(op, GroupedCachedAttention) and op.keys is not None:
            length += self.tensors[op.keys].shape[1]
        return batch, op.kv_heads, length, width // op.all_heads()

    @property
    def prefill(self) -> list[Node]:
        """The untimed nodes that fill a cache for `decode`. The mode `prefill` has none."""
        return [node for node in self.nodes if node.prefill]

    @property
    def losses(self) -> list[Node]:
        return [node for node in self.nodes if isinstance(node.op, Loss)]

    @property
    def logits(self) -> list[TensorId]:
        """What the checksum covers, in its order."""
        return [node.op.input for node in self.nodes if isinstance(node.op, Loss)]

    @property
    def step(self) -> list[Node]:
        """The nodes of a timed step. Outside training the losses are not among them."""
        return [n for n in self.nodes if not n.prefill and (self.training or not isinstance(n.op, Loss))]

    def results(self, inspect: bool) -> list[TensorId]:
        """What a step must leave behind: its losses, or what they are computed from."""
        if inspect:
            return [node.output for node in self.step]
        read = {operand for node in self.step for operand in node.op.operands()}
        read -= {operand for node in self.losses if not self.training for operand in node.op.operands()}
        return [node.output for node in self.step if node.output not in read]

    @property
    def least_bytes(self) -> int:
        """What the seeded tensors, the caches and the optimizer's state take, however the step is run."""
        element = {"fp32": 4, "tf32": 4, "bf16": 2, "fp16": 2}[self.precision]
        states = STATE_COUNTS[self.optimizer]
        sizes = {"input": element, "indices": 4, "parameter": 4 * (1 + states) if self.training else element}
        writers = [n.op for n in self.nodes if isinstance(n.op, GroupedAttention) and n.op.writes_cache]
        written = sum(2 * element * math.prod(self.keys_shape(op)) for op in writers)
        floats = sum(self.tensors[each].size * sizes[self.tensors[each].role] for each in self.given(True))
        weights = sum(self.tensors[each].size for each in {op.weight for op in self.quantised_ops})
        return written + floats + (weights // 2 if self.quantised == "w4a16" else weights)


def require_known(field: str, word: object) -> None:
    if field in _WORDS and word not in _WORDS[field]:
        raise UnsupportedError(f"this backend has no {field} called {word}")


def _parse(kind: type[T], json: dict[str, Any], **parsed: object) -> T:
    """An absent or null field keeps its default, and an unknown one is ignored."""
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    given = {name: json[name] for name in names if json.get(name) is not None}
    for name, value in given.items():
        require_known(name, value)
    return kind(**{**given, **parsed})


def _parse_node(place: int, json: dict[str, Any]) -> Node:
    if json["op"] not in OPS:
        raise UnsupportedError(f"this backend has no op called {json['op']}")
    return _parse(Node, json, op=_parse(OPS[json["op"]], json), place=place)


def parse_graph(json: dict[str, Any]) -> Graph:
    tensors = [_parse(Tensor, each, fill=_parse(Fill, each.get("fill") or {})) for each in json["tensors"]]
    nodes = [_parse_node(place, each) for place, each in enumerate(json["nodes"])]
    if json.get("precision") in get_args(Quantised):
        json = {**json, "precision": "bf16", "quantised": json["precision"]}
    if json.get("mode", "train") != "train":
        json = {**json, "ranks": 1}
    return _parse(Graph, json, tensors=tensors, nodes=nodes)
