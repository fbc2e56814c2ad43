"""What an op of the PyTorch worker is, and what it is given at load."""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import ClassVar, cast

import torch
from torch import Tensor

from ..graph import Graph
from ..ops import Loss, Op, TensorId
from ..quantise import InputScales, power_of_two_scale
from .quantised import QuantisedMatmuls
from .tensors import DTYPES, Values, seeded_tensor

Kernel = Callable[[Values], Tensor]


class TorchOp(Op):
    """An op defines `compute`, or `lower` if it prepares or keeps something."""

    eager: ClassVar[bool] = False  # whether it is left out of torch.compile

    def compute(self, v: Values) -> Tensor:
        raise NotImplementedError

    def lower(self, at: "Lowering", v: Values) -> Kernel:
        """Called once, with the seeded tensors and the prefill's results."""
        return self.compute


class Lowering:
    def __init__(self, graph: Graph, device: torch.device, compiled: bool, notes: set[str]) -> None:
        self.graph = graph
        self.device = device
        self.dtype = DTYPES[graph.precision]
        self.compiled = compiled
        self.notes = notes
        self.tables: dict[Hashable, list[Tensor]] = {}  # that several nodes share
        self.quantised = QuantisedMatmuls(graph, device, notes, partial(_calibrate, graph, device))

    def lower(self, op: Op, v: Values) -> Kernel:
        return cast(TorchOp, op).lower(self, v)

    def observer(self, weight: TensorId) -> Callable[[Tensor], None]:
        """An op passes a weight's input to this function, if that input exists only inside the op."""
        return lambda _: None


class _Calibration(Lowering):
    def __init__(self, graph: Graph, device: torch.device) -> None:
        super().__init__(replace(graph, quantised=None), device, False, set())
        self.largest: dict[TensorId, float] = {}

    def observe(self, tensor: TensorId, x: Tensor) -> None:
        self.largest[tensor] = max(float(x.abs().max()), self.largest.get(tensor, 0))

    def observer(self, weight: TensorId) -> Callable[[Tensor], None]:
        return partial(self.observe, weight)


def _calibrate(graph: Graph, device: torch.device) -> InputScales:
    """One unquantised pass, in which each weight exists only while its nodes run."""
    at = _Calibration(graph, device)
    nodes = [node for node in graph.nodes if not isinstance(node.op, Loss)]
    uses = Counter(each for node in nodes for each in node.op.operands() + node.op.pasts())
    values: Values = {}
    for node in nodes:
        operands = node.op.operands()
        values |= {each: seeded_tensor(at.graph, each, device) for each in operands if each not in values}
        for tensor, weight in graph.quantised_matmuls(node.op):
            if tensor != weight:
                at.observe(tensor, values[tensor])
        with torch.no_grad():
            values[node.output] = at.lower(node.op, values)(values)
        uses.subtract(operands)
        values = {each: value for each, value in values.items() if uses[each] > 0}
    return {each: power_of_two_scale(graph.quantised, largest) for each, largest in at.largest.items()}
