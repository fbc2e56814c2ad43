"""A training program whose batch is sharded over the devices of one process."""

from collections.abc import Sequence
from copy import copy

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ..batch import rank_share
from ..graph import Graph
from ..ops import TensorId
from .kernels import Values
from .program import Program, State
from .trace import RANKS_AXIS


class ShardedProgram(Program):
    """Each device computes the gradients of its share, as batch norm has each rank's own statistics."""

    def __init__(self, graph: Graph, devices: list[jax.Device], cudnn_attention: bool = False) -> None:
        super().__init__(graph, cudnn_attention=cudnn_attention)
        self._share = Program(rank_share(graph, 0), cudnn_attention=cudnn_attention)
        self._mesh = Mesh(devices, RANKS_AXIS)
        self._by_batch = PartitionSpec(*[None] * graph.batch_axis, RANKS_AXIS)
        self._reduces = True
        self.replicated = NamedSharding(self._mesh, PartitionSpec())
        self.by_batch = NamedSharding(self._mesh, self._by_batch)

    def without_reductions(self) -> "ShardedProgram":
        other = copy(self)
        other._reduces = False
        return other

    def shape_specs(self) -> tuple[State, Values]:
        state, fixed = super().shape_specs()
        return (
            jax.tree.map(lambda spec: spec.update(sharding=self.replicated), state),
            jax.tree.map(lambda spec: spec.update(sharding=self.by_batch), fixed),
        )

    def gradients(
        self, weights: Values, fixed: Values, kept: Sequence[TensorId] = ()
    ) -> tuple[Values, Values]:
        losses = [node.output for node in self.graph.losses]

        def of_rank(weights: Values, fixed: Values) -> tuple[tuple[Values, Values], Values]:
            gradients, results = self._share.gradients(weights, fixed, kept)
            terms = gradients, {each: results[each] for each in losses}
            return jax.lax.psum(terms, RANKS_AXIS) if self._reduces else terms, {
                each: results[each] for each in kept
            }

        specs = PartitionSpec(), self._by_batch
        sharded = jax.shard_map(of_rank, mesh=self._mesh, in_specs=specs, out_specs=specs, check_vma=False)
        (gradients, totals), logits = sharded(weights, fixed)
        return gradients, totals | logits

    def reduce(self, values: Values) -> Values:
        """The all-reduces of a step alone, on arrays of the gradients' shapes."""
        spec = PartitionSpec()
        return dict(
            jax.shard_map(
                lambda each: jax.lax.psum(each, RANKS_AXIS),
                mesh=self._mesh,
                in_specs=spec,
                out_specs=spec,
                check_vma=False,
            )(values)
        )
