"""The checksum of a pass's logits, as models/graph/checksum.hpp defines it, and the digest of weights."""

import hashlib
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


def checksum(
    logits: Iterable[Array],
    seed: int,
    to_numpy: Callable[[Array], np.ndarray],
    rank: int = 0,
    ranks: int = 1,
    batch_axis: int = 0,
) -> list[float]:
    """One rank's part of it. It converts one chunk at a time, so its memory does not grow with the logits."""
    sums = np.zeros(_SIZE)
    before = 0
    for array in logits:
        run = math.prod(array.shape[batch_axis:])  # elements that are consecutive in the global batch too
        begin = 0
        for chunk in _chunks(array):
            values = to_numpy(chunk).astype(np.float64).ravel()
            own = np.arange(begin, begin + values.size)
            indices = before + own + (own // run * (ranks - 1) + rank) * run
            positive = seeded_bits(seed, _SIGN_STREAM, indices.view(np.uint64)) < 1 << 23
            sums += np.bincount(indices % _SIZE, values * (2.0 * positive - 1), _SIZE)
            begin += values.size
        before += begin * ranks
    return list(sums.tolist())


def digest(arrays: Iterable[np.ndarray]) -> str:
    """Of the arrays' bits."""
    hashed = hashlib.sha256()
    for array in arrays:
        hashed.update(array.tobytes())
    return hashed.hexdigest()
