"""Copying each step's batch from the host."""

import jax

from ..batch import HOST_BATCHES, host_batches
from ..graph import Graph
from ..ops import TensorId
from .kernels import Values


class Feeder:
    def __init__(
        self, graph: Graph, tensors: list[TensorId], sharding: jax.sharding.Sharding, cpu: bool
    ) -> None:
        self._sharding = sharding if cpu else sharding.with_memory_kind("device")
        self._overlapped = graph.feed == "overlapped"
        batches = {each: host_batches(graph, each, graph.ranks) for each in tensors}
        self._host = [{each: batches[each][number] for each in tensors} for number in range(HOST_BATCHES)]
        if not cpu:
            self._host = jax.device_put(self._host, sharding.with_memory_kind("pinned_host"))
        self._steps = 0
        self.batch = self._next = self._copy(0)

    def _copy(self, number: int) -> Values:
        return dict(jax.device_put(self._host[number % HOST_BATCHES], self._sharding, may_alias=False))

    def advance(self, last_step: object) -> None:
        """Sets `batch` for the next step. JAX copies on a stream of its own, as soon as it is asked to."""
        jax.block_until_ready(last_step)
        if self._overlapped:
            self.batch, self._next = self._next, self._copy(self._steps + 1)
        else:
            self.batch = self._copy(self._steps)
        self._steps += 1

    def wait(self) -> None:
        jax.block_until_ready((self.batch, self._next))
