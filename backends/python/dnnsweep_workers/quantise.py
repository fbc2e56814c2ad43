"""What the quantised precisions do to a graph and its weights. docs/precisions.md defines them."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from . import host
from .errors import UnsupportedError
from .graph import Graph, Quantised
from .ops import BatchNorm, Conv, Recurrent, TensorId
from .seeded import seeded, seeded_blocks, seeded_parts

GROUP = 32  # the inputs that share a scale in w4a16
FP8_LARGEST = 448
_LARGEST_INTEGER = {"int8": 63, "w8a16": 127, "w4a16": 7}

InputScales = dict[TensorId, float]


def prepared(graph: Graph, cpu: bool) -> Graph:
    """A quantised graph as a backend runs it."""
    if graph.quantised is None:
        return graph
    if graph.training:
        raise UnsupportedError(f"{graph.quantised} is not defined for training")
    if any(isinstance(node.op, Recurrent) for node in graph.nodes):
        raise UnsupportedError(f"{graph.quantised} is not defined for recurrent cells")
    return fold_batch_norms(replace(graph, precision=host.unquantised_precision() if cpu else "bf16"))


def fold_batch_norms(graph: Graph) -> Graph:
    """Joins each batch norm to the quantised convolution before it, with a mean of 0 and a variance of 1."""
    uses = Counter(each for node in graph.nodes for each in node.op.operands())
    plain = {
        node.output: (node, op)
        for node in graph.nodes
        if isinstance(op := node.op, Conv)
        and graph.quantises(op)
        and (op.bias, op.residual, op.activation) == (None, None, "none")
        and uses[node.output] == uses[op.weight] == 1
    }
    tensors, nodes = list(graph.tensors), {node.output: node for node in graph.nodes}
    for node in graph.nodes:
        norm = node.op
        if not isinstance(norm, BatchNorm) or len(norm.inputs) != 1 or norm.inputs[0] not in plain:
            continue
        first, conv = plain[norm.inputs[0]]
        factors = seeded(tensors[norm.scale], graph.seed).astype(np.float64) / math.sqrt(1 + norm.epsilon)
        weight = tensors[conv.weight]
        tensors[conv.weight] = replace(weight, fill=replace(weight.fill, row_scales=tuple(factors)))
        folded = replace(conv, bias=norm.shift, residual=norm.residual, activation=norm.activation)
        nodes[node.output] = replace(first, op=folded, output=node.output)
        del nodes[first.output]
    return replace(graph, tensors=tensors, nodes=list(nodes.values()))


def power_of_two_scale(precision: Quantised | None, largest: float) -> float:
    """The least that brings a magnitude within 448 for fp8, or 127; 1 for 0."""
    if largest == 0 or not math.isfinite(largest):
        return 1.0
    fraction, exponent = math.frexp(largest / (FP8_LARGEST if precision == "fp8" else 127))
    return math.ldexp(1, exponent - 1 if fraction == 0.5 else exponent)


def _rounded_to_bf16(values: np.ndarray) -> np.ndarray:
    bits = values.view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32)


def _integers(precision: Quantised, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows = block.reshape(len(block), -1)
    size = GROUP if precision == "w4a16" else rows.shape[1]
    largest = _LARGEST_INTEGER[precision]
    scales = np.maximum.reduceat(np.abs(rows), range(0, rows.shape[1], size), axis=1) / np.float32(largest)
    if precision != "int8":
        scales = _rounded_to_bf16(scales)
    scales[scales == 0] = 1
    integers = np.rint(rows / scales.repeat(size, axis=1)[:, : rows.shape[1]]).clip(-largest, largest)
    return integers.reshape(block.shape), scales


def quantised_blocks(
    graph: Graph, weight: TensorId, parts: int, only: Iterable[int] | None = None
) -> Iterator[tuple[int, slice, np.ndarray, np.ndarray]]:
    """As seeded_parts(), with the float32 values over their scales, and then the [row, group] scales.

    Integers are rounded already. Values for fp8 are rounded by copying them into that type.
    """
    tensor = graph.tensors[weight]
    if graph.quantised is None:
        raise ValueError("the graph is not quantised")
    if graph.quantised != "fp8":
        for part, rows, block in seeded_parts(tensor, graph.seed, parts, only):
            yield part, rows, *_integers(graph.quantised, block)
        return
    largest = max(float(np.abs(block).max()) for _, block in seeded_blocks(tensor, graph.seed))
    scale = np.float32(power_of_two_scale("fp8", largest))
    for part, rows, block in seeded_parts(tensor, graph.seed, parts, only):
        yield part, rows, block / scale, np.full((len(block), 1), scale)
