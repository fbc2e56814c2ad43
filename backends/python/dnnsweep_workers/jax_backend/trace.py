"""What an op of the JAX worker is, and the pass in which it is traced."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import ClassVar, cast

import jax
import jax.numpy as jnp
from jax import Array

from ..errors import UnsupportedError
from ..graph import Graph, Node
from ..heads import KeysShape
from ..ops import Loss, Op, TensorId
from ..quantise import InputScales
from .layout import DTYPES, Axes, Packed

Values = dict[TensorId, Array]
Cache = tuple[Array, Array]
"""Keys and values, with their positions on the `length_axis`."""
Caches = dict[TensorId, Cache]
"""By the first operand of their node."""

# By default, JAX multiplies fp32 in tf32 on a GPU and in bf16 on a TPU.
MATMUL_PRECISIONS = {"fp32": "float32", "tf32": "tensorfloat32", "bf16": "bfloat16", "fp16": "bfloat16"}
RANKS_AXIS = "ranks"


class JaxOp(Op):
    """An op defines `compute`, and whichever of the rest applies to it."""

    over_last_axis: ClassVar[bool] = False  # of its first operand, which images store elsewhere
    attends: ClassVar[bool] = False  # whether it can use cuDNN's attention

    def compute(self, t: "Trace") -> Array:
        raise NotImplementedError

    def preferred_axes(self) -> dict[TensorId, Axes]:
        """The order in which it would have some operands stored."""
        return {}

    def packed(self, graph: Graph) -> list[Packed]:
        """The weights that it reads only through Trace.packed()."""
        return [Packed(each.weight) for each in graph.quantised_matmuls(self)]

    def cache_shape(self, graph: Graph) -> KeysShape | None:
        """Of a cache that begins as its seeded() tensors, or as zeros."""
        return None

    def prefilled_cache(self, t: "Trace") -> Cache | None:
        """A cache that is computed at load."""
        return None


def ops_of(nodes: list[Node]) -> list[JaxOp]:
    return [cast(JaxOp, node.op) for node in nodes]


def length_axis(cudnn_attention: bool) -> int:
    """Of queries, keys and values: cuDNN takes the positions before the heads."""
    return 1 if cudnn_attention else 2


@dataclass
class Trace:
    """One pass over some nodes, under jax.jit."""

    graph: Graph
    axes: dict[TensorId, Axes]
    packed_ids: dict[Packed, list[TensorId]]  # in `values`; the graph has no tensors of these ids
    values: Values
    cudnn_attention: bool
    caches: Caches = field(default_factory=dict)
    input_scales: InputScales = field(default_factory=dict)
    tables: dict[Hashable, list[Array]] = field(default_factory=dict)  # that several nodes share
    largest_inner: Values = field(default_factory=dict)

    @property
    def length_axis(self) -> int:
        return length_axis(self.cudnn_attention)

    @property
    def dtype(self) -> jnp.dtype:
        return DTYPES[self.graph.precision]

    def __getitem__(self, tensor: TensorId) -> Array:
        """In the case's precision."""
        return self.values[tensor].astype(self.dtype)

    def wide(self, tensor: TensorId) -> Array:
        return self.values[tensor].astype(jnp.float32)

    def matrix(self, weight: TensorId) -> Array:
        """[in, out]."""
        return self[weight] if self.axes[weight] == (1, 0) else self[weight].T

    def packed(self, weight: Packed) -> list[Array]:
        return [self.values[each] for each in self.packed_ids[weight]]

    def observe(self, weight: TensorId, x: Array) -> None:
        """An op passes a weight's input here, if that exists only inside the op. Only calibration uses it."""
        self.largest_inner[weight] = jnp.maximum(abs(x).max(), self.largest_inner.get(weight, 0))

    def run(self, nodes: list[Node]) -> Values:
        with jax.default_matmul_precision(MATMUL_PRECISIONS[self.graph.precision]):
            for node, op in zip(nodes, ops_of(nodes), strict=True):
                if op.over_last_axis and self.values[op.operands()[0]].ndim == 4:
                    raise UnsupportedError(f"this backend has no {op.name} over the last axis of an image")
                y = op.compute(self)
                self.values[node.output] = y if isinstance(op, Loss) else y.astype(self.dtype)
        return self.values
