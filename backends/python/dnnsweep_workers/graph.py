"""A model as data: nodes over seeded tensors, in the order in which they run."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from .errors import UnsupportedError
from .ops import OPS, Loss, MatmulOperands, Op, TensorId

T = TypeVar("T")

Mode = Literal["train", "infer", "decode", "prefill"]
Precision = Literal["fp32", "tf32", "bf16", "fp16"]
Quantised = Literal["int8", "fp8", "w8a16", "w4a16"]
PRECISIONS: tuple[Precision | Quantised, ...] = (*get_args(Precision), *get_args(Quantised))
OptimizerName = Literal["rmsprop", "sgd", "momentum", "adam"]
STATE_COUNTS = {"sgd": 0, "momentum": 1, "rmsprop": 2, "adam": 2}  # fp32 values for each parameter
Feed = Literal["device", "serial", "overlapped"]

FEATURES = [*get_args(Mode), *PRECISIONS, *get_args(OptimizerName), "ranks", "serial", "overlapped"]
"""All but the ops."""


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
    role: Literal["activation", "input", "indices", "parameter"] = "activation"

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

    def quantised_matmuls(self, op: Op) -> list[MatmulOperands]:
        return op.matmuls(self) if self.quantised else []

    def quantises(self, op: Op) -> bool:
        return bool(self.quantised_matmuls(op))

    @property
    def quantised_ops(self) -> list[Op]:
        return [node.op for node in self.nodes if self.quantises(node.op)]

    @property
    def quantised_weights(self) -> Counter[TensorId]:
        """With the number of matmuls that read each."""
        return Counter(each.weight for node in self.nodes for each in self.quantised_matmuls(node.op))

    def _only_quantised(self) -> set[TensorId]:
        """The weights that no op reads as floats."""
        uses = Counter(each for node in self.nodes for each in node.op.operands())
        return {weight for weight, matmuls in self.quantised_weights.items() if matmuls == uses[weight]}

    def given(self, inspect: bool) -> list[TensorId]:
        """The seeded tensors that a model holds unquantised. A cache takes its own, unless inspected."""
        cached = set() if inspect else {each for node in self.nodes for each in node.op.seeded()}
        elsewhere = cached | self._only_quantised()
        return [each for each in self.with_role("input", "indices", "parameter") if each not in elsewhere]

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
        written = element * sum(node.op.cache_size(self) for node in self.nodes)
        floats = sum(self.tensors[each].size * sizes[self.tensors[each].role] for each in self.given(True))
        weights = sum(self.tensors[each].size for each in self.quantised_weights)
        return written + floats + (weights // 2 if self.quantised == "w4a16" else weights)


def require_known(field: str, word: object, words: tuple[object, ...]) -> None:
    if word not in words:
        raise UnsupportedError(f"this backend has no {field} called {word}")


@cache
def _words(kind: type) -> dict[str, tuple[object, ...]]:
    """The values that each Literal field may have."""
    return {
        name: get_args(hint) for name, hint in get_type_hints(kind).items() if get_origin(hint) is Literal
    }


def _parse(kind: type[T], json: dict[str, Any], **parsed: object) -> T:
    """An absent or null field keeps its default, and an unknown one is ignored."""
    declared: Any = kind
    names = [field.name for field in fields(declared)]
    given = {name: json[name] for name in names if json.get(name) is not None}
    for name, words in _words(declared).items():
        if name in given:
            require_known(name, given[name], words)
    return kind(**{**given, **parsed})


def _parse_node(place: int, json: dict[str, Any]) -> Node:
    if json["op"] not in OPS:
        raise UnsupportedError(f"this backend has no op called {json['op']}")
    return _parse(Node, json, op=_parse(OPS[json["op"]], json), place=place)


def parse_graph(json: dict[str, Any]) -> Graph:
    """The ops are those of the framework whose `kernels` have been imported."""
    tensors = [_parse(Tensor, each, fill=_parse(Fill, each.get("fill") or {})) for each in json["tensors"]]
    nodes = [_parse_node(place, each) for place, each in enumerate(json["nodes"])]
    if json.get("precision") in get_args(Quantised):
        json = {**json, "precision": "bf16", "quantised": json["precision"]}
    if json.get("mode", "train") != "train":
        json = {**json, "ranks": 1}
    return _parse(Graph, json, tensors=tensors, nodes=nodes)
