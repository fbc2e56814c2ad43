"""A layer of experts and its seeded choice, as in models/graph/expert_choice.hpp."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .graph import Graph
from .ops import MatmulOperands, Op, TensorId
from .seeded import CHUNK, seeded_bits

_FIRST_STREAM = 1 << 33


class Choice(NamedTuple):
    """A row is a pair of a token and one of its experts. The rows are sorted by expert, then by token."""

    experts: np.ndarray  # [tokens, active], in descending order of their seeded bits
    rows: np.ndarray  # [tokens, active]: the row of each pair
    pairs: np.ndarray  # of each row: its index in the flattened `experts`
    counts: np.ndarray  # the rows of each expert


@dataclass(frozen=True)
class Experts(Op):
    input: TensorId
    router: TensorId
    gate_and_up: TensorId
    down: TensorId
    residual: TensorId | None = None
    active: int = 1
    layer: int = 0

    def matmuls(self, graph: Graph) -> list[MatmulOperands]:
        return [MatmulOperands(self.input, self.gate_and_up), MatmulOperands(self.down, self.down)]

    def choice(self, graph: Graph, rank: int) -> Choice:
        """For a rank's tokens. The graph has the shapes of one rank's share."""
        count, tokens = graph.tensors[self.router].shape[0], math.prod(graph.tensors[self.input].shape[:-1])
        experts = np.empty((tokens, self.active), np.int64)
        for first in range(0, tokens, CHUNK // count):
            block = experts[first : first + CHUNK // count]
            indices = np.arange(len(block) * count, dtype=np.uint64) + np.uint64(
                (rank * tokens + first) * count
            )
            bits = seeded_bits(graph.seed, _FIRST_STREAM + self.layer, indices).view(np.int64)
            block[:] = np.argsort(-bits.reshape(-1, count), kind="stable")[:, : self.active]
        pairs = np.argsort(experts, axis=None, kind="stable")
        counts = np.bincount(experts.ravel(), minlength=count)
        return Choice(experts, np.argsort(pairs).reshape(experts.shape), pairs, counts)
