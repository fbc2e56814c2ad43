"""Building a source's network, and counting its work."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from torch.nn.parameter import is_lazy

from ...errors import UnsupportedError
from ...graph import STATE_COUNTS, Graph
from ...source import Source
from ..kernels import DTYPES
from . import hf_model, user_module
from .counting import FlopCounter, MetaShapes
from .network import Loss, Network

_MODELS: dict[str, Any] = {"hf": hf_model, "module": user_module}


def locating_errors(source: Source) -> AbstractContextManager[None]:
    located: Callable[[Source], AbstractContextManager[None]] = _MODELS[source.model].locating_errors
    return located(source)


def stored_type(graph: Graph) -> torch.dtype:
    """Of the weights and the inputs. Training keeps them in fp32, under autocast."""
    return torch.float32 if graph.training else DTYPES[graph.precision]


def build(source: Source, graph: Graph, device: torch.device) -> Network:
    if graph.quantised or graph.ranks > 1 or graph.feed != "device":
        raise UnsupportedError(f"{source.model} has no quantised precisions, ranks or feed")
    network: Network = _MODELS[source.model].build(source, graph, device, stored_type(graph))
    return network


def count_params(network: Network) -> int | None:
    """A lazy module has its parameters only after its first call."""
    parameters = list(network.module.parameters())
    return None if any(map(is_lazy, parameters)) else sum(p.numel() for p in parameters)


def _bytes(tensors: list[Tensor]) -> int:
    return sum(each.nbytes for each in tensors if not is_lazy(each) and each.layout == torch.strided)


@dataclass
class Work:
    params: int | None = None
    step_flops: int | None = None
    least_bytes: int = 0  # of the weights, the optimizer's state, the gradients, inputs, outputs and cache
    notes: list[str] = field(default_factory=list)
    has_step: bool = False  # whether a step was traced

    def add_weights(self, network: Network, graph: Graph) -> None:
        weights = list(network.module.parameters())
        trained = [each for each in weights if each.requires_grad and graph.training]
        self.params = count_params(network)
        self.least_bytes = _bytes(weights + network.inputs) + STATE_COUNTS[graph.optimizer] * _bytes(trained)

    def add_step(self, network: Network, graph: Graph) -> None:
        """Runs one step without its update."""
        with torch.no_grad():
            network.rewind()
        # MultiheadAttention's fused kernel for inference has no formula.
        unfused = patch("torch.backends.mha.get_fastpath_enabled", lambda: False)
        with FlopCounter() as counter, unfused, torch.set_grad_enabled(graph.training):
            outputs = network.forward()
            loss = Loss(outputs, network.has_logits, graph.seed)
            if graph.training:
                loss(outputs).backward()
        self.add_weights(network, graph)
        gradients = [p.grad for p in network.module.parameters() if p.grad is not None]
        self.least_bytes += max(_bytes(gradients), _bytes(outputs + network.cache()))
        network.module.zero_grad()
        self.step_flops, self.has_step = counter.flops, True
        if counter.saw_routing:
            self.notes.append("it has routing, so its work depends on the data")
        if graph.training and DTYPES[graph.precision] != torch.float32 and "_grouped_mm" in counter.ops:
            self.notes.append("autocast leaves the grouped matmuls in fp32")


def count_on_meta(source: Source, graph: Graph) -> Work:
    """As much as can be counted without allocating. Code that reads a tensor's values cannot run here."""
    work = Work()
    with MetaShapes():
        try:
            network = build(source, graph, torch.device("meta"))
        except Exception as error:
            if source.model == "hf" or isinstance(error, UnsupportedError):
                raise
            return work  # if it is a user's mistake, building on the CPU reports it
        work.add_weights(network, graph)
        with suppress(Exception), hf_model.unpacked_sequences() if source.model == "hf" else nullcontext():
            work.add_step(network, graph)
    return work
