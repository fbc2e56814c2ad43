"""The requests `count` and `load` for a source."""

import torch

from ... import host
from ...graph import Graph
from ...placement import unpinned
from ...protocol import Json
from ...source import Source
from .model import SourceModel
from .work import build, count_on_meta, locating_errors


def count(source: Source, graph: Graph, host_memory_bytes: int | None) -> Json:
    with locating_errors(source):
        work = count_on_meta(source, graph)
        if not work.least_bytes:  # a user's function that needs real tensors
            host.limit_memory(host_memory_bytes)
            work.add_weights(build(source, graph, torch.device("cpu")), graph)
    return {
        "params": work.params,
        "step_flops": work.step_flops,
        "memory_bytes": min(work.least_bytes, 10**15),
    }


def load(
    source: Source, graph: Graph, device: torch.device, compiled: bool, host_memory_bytes: int | None
) -> SourceModel:
    if compiled:
        from torch._dynamo.utils import counters
        from torch._inductor import config

        config.freezing = not graph.training  # folds batch norm and prepacks the weights
        counters.clear()
    with locating_errors(source), unpinned():  # compilers inherit this thread's cores
        work = count_on_meta(source, graph)
        if device.type == "cpu":
            host.require_memory(work.least_bytes, host_memory_bytes)
            host.limit_memory(host_memory_bytes)
        else:
            card = torch.get_device_module(device).get_device_properties(device)
            host.require_memory(work.least_bytes, card.total_memory)
        return SourceModel(source, graph, device, compiled, work)
