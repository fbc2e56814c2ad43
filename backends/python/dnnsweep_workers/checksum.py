"""The checksum of a pass's logits, as models/graph/checksum.hpp defines it."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from .seeded import CHUNK, seeded_bits

_SIZE = 16
_SIGN_STREAM = 1 << 32

Array = Any
"""A NumPy array or a PyTorch tensor with its axes in the logical order, and any strides."""


def _chunks(array: Array) -> Iterator[Array]:
    """Views of at most CHUNK elements, which cover the array in row-major order."""
    row_size = math.prod(array.shape[1:])
    if row_size > CHUNK:
        for row in range(len(array)):
            yield from _chunks(array[row])
    else:
        rows = CHUNK // row_size
        yield from (array[begin : begin + rows] for begin in range(0, len(array), rows))


def checksum(logits: Iterable[Array], seed: int, to_numpy: Callable[[Array], np.ndarray]) -> list[float]:
    """Converts one chunk at a time, so the memory that it takes does not grow with the logits."""
    sums = np.zeros(_SIZE)
    begin = 0
    for chunk in (chunk for array in logits for chunk in _chunks(array)):
        values = to_numpy(chunk).astype(np.float64).ravel()
        indices = np.arange(begin, begin + values.size)
        positive = seeded_bits(seed, _SIGN_STREAM, indices.view(np.uint64)) < 1 << 23
        sums += np.bincount(indices % _SIZE, values * (2.0 * positive - 1), _SIZE)
        begin += values.size
    return list(sums.tolist())
