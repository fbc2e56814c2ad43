"""How tensors are stored: as XLA's kernels and Flax prefer them, and not in their logical order."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..graph import Graph
from ..ops import TensorId
from ..quantise import quantised_blocks
from ..seeded import seeded_parts

Axes = tuple[int, ...]

DTYPES = {"fp32": jnp.float32, "tf32": jnp.float32, "bf16": jnp.bfloat16, "fp16": jnp.float16}
EIGHT_BIT_DTYPES = {"int8": jnp.int8, "fp8": jnp.float8_e4m3fn}


def stored_axes(graph: Graph, preferences: Iterable[dict[TensorId, Axes]]) -> dict[TensorId, Axes]:
    """The logical axes in their stored order: NHWC for an image, or the order that its readers agree on."""
    preferred: dict[int, set[Axes]] = defaultdict(set)
    for of_op in preferences:
        for each, order in of_op.items():
            preferred[each].add(order)
    axes: dict[TensorId, Axes] = {}
    for place, tensor in enumerate(graph.tensors):
        image = len(tensor.shape) == 4 and tensor.role != "indices"
        default = (0, 2, 3, 1) if image else tuple(range(len(tensor.shape)))
        axes[TensorId(place)] = preferred[place].pop() if len(preferred[place]) == 1 else default
    return axes


class Packed(NamedTuple):
    """A weight as inference multiplies by it: [in, out] or HWIO, in 8 bits if the graph is quantised.

    With `parts`, its outputs are divided into so many equal runs, and the `kept` ones are stacked.
    """

    weight: TensorId
    parts: int | None = None
    kept: tuple[int, ...] = (0,)

    def specs(self, graph: Graph) -> list[jax.ShapeDtypeStruct]:
        """Of the elements and, in 8 bits, of their fp32 scales."""
        outputs, inputs, *window = graph.tensors[self.weight].shape
        stack, outputs = ([len(self.kept)], outputs // self.parts) if self.parts else ([], outputs)
        dtype = EIGHT_BIT_DTYPES[graph.quantised] if graph.quantised else DTYPES[graph.precision]
        elements = jax.ShapeDtypeStruct([*stack, *window, inputs, outputs], dtype)
        scales = jax.ShapeDtypeStruct([*stack, 1, outputs] if stack else [outputs], np.float32)
        return [elements, scales] if graph.quantised else [elements]

    def values(self, graph: Graph) -> list[np.ndarray]:
        arrays = [np.empty(spec.shape, spec.dtype) for spec in self.specs(graph)]
        logical = np.moveaxis(arrays[0] if self.parts else arrays[0][None], (-1, -2), (1, 2))
        places = {part: place for place, part in enumerate(self.kept)}
        if not graph.quantised:
            for part, rows, block in seeded_parts(
                graph.tensors[self.weight], graph.seed, self.parts or 1, places
            ):
                logical[places[part], rows] = block
            return arrays
        scales = arrays[1].reshape(logical.shape[:2])
        for part, rows, block, of_rows in quantised_blocks(graph, self.weight, self.parts or 1, places):
            logical[places[part], rows], scales[places[part], rows] = block, of_rows[:, 0]
        return arrays
