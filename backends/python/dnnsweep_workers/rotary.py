"""The tables of rotary positions, which are computed at load."""

from typing import NamedTuple

import numpy as np

from .graph import Graph
from .ops import Rotary


class Angles(NamedTuple):
    """What a table depends on. The layers of a model have equal angles, and share one table."""

    first_position: int
    length: int
    head_size: int

    def cos_and_sin(self) -> tuple[np.ndarray, np.ndarray]:
        """Each is [length, 1, head_size / 2] in float32, from angles in float64."""
        positions = np.arange(self.first_position, self.first_position + self.length)
        frequencies = Rotary.base ** (-np.arange(0, self.head_size, 2) / self.head_size)
        angles = positions[:, None, None] * frequencies
        return np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)


def angles_of(op: Rotary, graph: Graph) -> Angles:
    _, _, length, head_size = graph.keys_shape(op)
    return Angles(op.first_position, length, head_size)
