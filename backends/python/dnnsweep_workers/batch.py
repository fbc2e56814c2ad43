"""A graph's batch: a rank's share of it, and the copies on the host. As models/graph/batch.hpp."""

import math
from dataclasses import replace

import numpy as np

from .errors import UnsupportedError
from .graph import Graph, Tensor
from .ops import TensorId
from .seeded import seeded

HOST_BATCHES = 3


def _share(tensor: Tensor, graph: Graph, rank: int) -> Tensor:
    shape, fill = list(tensor.shape), tensor.fill
    batch = shape[graph.batch_axis] = shape[graph.batch_axis] // graph.ranks
    if graph.batch_axis == len(shape) - 1:
        fill = replace(
            fill, first=fill.first + rank * batch, row_gap=fill.row_gap + (graph.ranks - 1) * batch
        )
    else:
        fill = replace(fill, first=fill.first + rank * math.prod(shape[:-1]) * (shape[-1] + fill.row_gap))
    return replace(tensor, shape=shape, fill=fill)


def rank_share(graph: Graph, rank: int) -> Graph:
    """One rank's consecutive share of the examples, with the losses still weighted for the global batch."""
    if graph.ranks == 1:
        return graph
    whole = {*graph.with_role("parameter"), *(node.output for node in graph.losses)}
    tensors = [
        each if place in whole else _share(each, graph, rank) for place, each in enumerate(graph.tensors)
    ]
    return replace(graph, tensors=tensors, rank=rank)


def fed_tensors(graph: Graph, cpu: bool) -> list[TensorId]:
    """The inputs, tokens and labels that each step copies from the host."""
    if graph.feed == "overlapped" and cpu:
        raise UnsupportedError("a CPU has no copy engine to overlap with; use feed: serial")
    read = {each for node in graph.nodes if not node.prefill for each in node.op.operands()}
    return [each for each in graph.with_role("input", "indices") if each in read and graph.feed != "device"]


def host_batches(graph: Graph, tensor: TensorId, shares: int = 1) -> list[np.ndarray]:
    """Number k is the seeded tensor, with each of its `shares` of the batch rotated by k examples."""
    axis = graph.batch_axis
    parts = np.split(seeded(graph.tensors[tensor], graph.seed), shares, axis)
    return [np.concatenate([np.roll(part, -k, axis) for part in parts], axis) for k in range(HOST_BATCHES)]
