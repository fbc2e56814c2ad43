"""A mixture of experts, as two batched matmuls in which each expert is padded to the fullest one's rows.

lax.ragged_dot needs no padding, but on a CPU it multiplies every row by every expert.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ... import mixture
from ...graph import Graph
from ...ops import MatmulOperands, TensorId
from ..eight_bit import eight_bit_matmul, quantised, scaled_sums
from ..layout import Axes, Packed
from ..trace import RANKS_AXIS, JaxOp, Trace
from .rows import swiglu

_LEAST_ROWS_FOR_A_LOOP = 16


def _stacked(choice: mixture.Choice, graph: Graph) -> np.ndarray:
    """Whether each expert is in the batch. Training updates them all."""
    return (choice.counts > 0) | graph.training


def _packed(weight: TensorId, stacked: np.ndarray) -> Packed:
    return Packed(weight, len(stacked), tuple(np.flatnonzero(stacked).tolist()))


def _tables(choice: mixture.Choice, stacked: np.ndarray, size: int) -> list[np.ndarray]:
    """Each token's experts, the token of each [expert, row], and where among those each token's pairs are."""
    starts = np.cumsum(choice.counts) - choice.counts
    # The padding repeats an expert's last token, so calibration sees no other values.
    rows = starts[:, None] + np.minimum(np.arange(size), choice.counts[:, None] - 1)
    tokens = choice.pairs[rows[stacked]] // choice.experts.shape[1]
    places = choice.rows + ((np.cumsum(stacked) - 1) * size - starts)[choice.experts]
    return [choice.experts, tokens, places]


def _rounded(t: Trace, of: MatmulOperands, x: Array) -> Array:
    return quantised(t, of.input, x) if t.graph.quantised else x


def _for_each_expert(multiply: Callable[[Array, Array], Array], x: Array, weights: Array) -> Array:
    """On a CPU, XLA's batched matmul is slower than a loop once each expert has many rows."""
    if x.shape[1] < _LEAST_ROWS_FOR_A_LOOP:
        return multiply(x, weights)
    return lax.platform_dependent(
        x, weights, cpu=lambda *stacks: lax.map(lambda each: multiply(*each), stacks), default=multiply
    )


def _multiply(t: Trace, of: MatmulOperands, stacked: np.ndarray, x: Array) -> Array:
    """[expert, row, in] -> [expert, row, out]."""
    if t.graph.training:
        weights = t.matrix(of.weight).T.reshape(len(x), -1, x.shape[2])
        return _for_each_expert(partial(jnp.einsum, "...ri,...oi->...ro"), x, weights)
    weight = _packed(of.weight, stacked)
    if t.graph.quantised:
        return scaled_sums(t, of.input, x, weight, eight_bit_matmul).astype(t.dtype)
    return _for_each_expert(jnp.matmul, x, t.packed(weight)[0])


class Experts(mixture.Experts, JaxOp, name="experts"):
    def preferred_axes(self) -> dict[TensorId, Axes]:
        return {self.router: (1, 0)}

    def packed(self, graph: Graph) -> list[Packed]:
        """The experts without tokens are stored apart, as XLA would copy a selection in every step."""
        if graph.training:
            return []
        stacked = _stacked(self.choice(graph, 0), graph)
        stacks = [each for each in (stacked, ~stacked) if each.any()]
        return [_packed(weight, each) for weight in (self.gate_and_up, self.down) for each in stacks]

    def compute(self, t: Trace) -> Array:
        graph = t.graph
        choices = [self.choice(graph, rank) for rank in range(graph.ranks)]  # the ranks share one program
        stacked, size = _stacked(choices[0], graph), max(each.counts.max() for each in choices)
        rank = lax.axis_index(RANKS_AXIS) if graph.ranks > 1 else 0
        tables = zip(*(_tables(each, stacked, size) for each in choices), strict=True)
        experts, tokens, places = (jnp.asarray(np.stack(each), jnp.int32)[rank] for each in tables)

        x = lax.collapse(t[self.input], 0, 2)
        logits = jnp.take_along_axis(x @ t.matrix(self.router), experts, axis=1)
        shares = jax.nn.softmax(logits.astype(jnp.float32))
        first, second = self.matmuls(graph)
        hidden = swiglu(_multiply(t, first, stacked, _rounded(t, first, x)[tokens]))
        t.observe(self.down, hidden)
        y = lax.collapse(_multiply(t, second, stacked, _rounded(t, second, hidden)), 0, 2)
        y = (y[places] * shares[:, :, None]).sum(1).reshape(t[self.input].shape)
        return y if self.residual is None else y + t[self.residual]
