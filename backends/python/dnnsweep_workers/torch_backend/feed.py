"""Copying each step's batch from the host."""

import torch
from torch import Tensor

from ..batch import HOST_BATCHES, host_batches
from ..graph import Graph
from .kernels import Values


class Feeder:
    """A batch goes to staging tensors, and from there to the model's, in their own layout and type.

    That frees the staging tensors, so the next batch can be copied into them beside the rest of the step.
    """

    def __init__(self, graph: Graph, stored: Values, device: torch.device) -> None:
        self._runtime = torch.get_device_module(device)
        self._side = self._runtime.Stream() if graph.feed == "overlapped" else None
        self._steps = 0
        self._copies: list[tuple[Tensor, list[Tensor]]] = []
        self._conversions: list[tuple[Tensor, Tensor]] = []
        for tensor, value in stored.items():
            batches = [torch.from_numpy(each) for each in host_batches(graph, tensor)]
            if device.type != "cpu":
                batches = [each.pin_memory() for each in batches]
            staging = value
            if self._side or value.dtype != batches[0].dtype or not value.is_contiguous():
                staging = batches[0].to(device, copy=True)
                self._conversions.append((value, staging))
            self._copies.append((staging, batches))

    def _copy(self, number: int) -> None:
        for staging, batches in self._copies:
            staging.copy_(batches[number % HOST_BATCHES], non_blocking=True)

    def begin_step(self, copies: bool = True, converts: bool = True) -> None:
        if copies and not self._side:
            self._copy(self._steps)
        for value, staging in self._conversions if converts else []:
            value.copy_(staging)
        self._steps += 1
        if copies and self._side:
            self._side.wait_stream(self._runtime.current_stream())
            with self._runtime.stream(self._side):
                self._copy(self._steps)

    def end_step(self) -> None:
        if self._side:
            self._runtime.current_stream().wait_stream(self._side)
