"""How tensors are stored: as XLA's kernels and Flax prefer them, and not in their logical order."""

from ..graph import Graph
from ..ops import Conv, Dense, Embedding, Recurrent, TensorId

Axes = tuple[int, ...]


def stored_axes(graph: Graph) -> dict[TensorId, Axes]:
    """The logical axes in their stored order: NHWC images, HWIO filters and [in, out] matrices."""
    axes: dict[TensorId, Axes] = {}
    for place, tensor in enumerate(graph.tensors):
        image = len(tensor.shape) == 4 and tensor.role != "indices"
        axes[TensorId(place)] = (0, 2, 3, 1) if image else tuple(range(len(tensor.shape)))
    tables = {node.op.table for node in graph.nodes if isinstance(node.op, Embedding)}
    for node in graph.nodes:
        match node.op:
            case Conv(weight=weight):
                axes[weight] = (2, 3, 1, 0)
            case Dense(weight=weight) if weight not in tables:
                axes[weight] = (1, 0)
            case Recurrent(input_weights=inputs, state_weights=states):
                axes |= dict.fromkeys(inputs + states, (1, 0))
    return axes
