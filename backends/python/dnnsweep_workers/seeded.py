"""Seeded data: every value is a pure function of (seed, stream, index)."""

from collections.abc import Iterable, Iterator

import numpy as np

from .graph import Tensor

CHUNK = 1 << 15  # elements; the temporaries of one chunk stay in the cache
BLOCK = 1 << 24  # elements that exist in float32 at once, as a larger tensor is seeded


def _mix(z: np.ndarray) -> np.ndarray:
    z = z + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


def stream_start(seed: int, stream: int) -> int:
    return int(_mix(_mix(np.array([seed], np.uint64)) + np.uint64(stream))[0])


def seeded_bits(seed: int, stream: int, indices: np.ndarray) -> np.ndarray:
    """24 uniform bits for each index."""
    return _mix(np.uint64(stream_start(seed, stream)) + indices) >> np.uint64(40)


def _seeded_rows(tensor: Tensor, seed: int, rows: slice) -> np.ndarray:
    fill = tensor.fill
    integer = tensor.role == "indices"
    row_size = tensor.size // tensor.shape[0]
    first, end = rows.start * row_size, rows.stop * row_size
    values = np.empty(end - first, np.int32 if integer else np.float32)
    for begin in range(first, end, CHUNK):
        indices = np.arange(begin, min(begin + CHUNK, end), dtype=np.uint64)
        if fill.row_gap:
            indices += indices // np.uint64(tensor.shape[-1]) * np.uint64(fill.row_gap)
        bits = seeded_bits(seed, fill.stream, indices + np.uint64(fill.first)).view(np.int64)
        values[begin - first : begin - first + CHUNK] = (
            (bits * fill.classes) >> 24 if integer else fill.offset + fill.scale * (bits * 2.0**-23 - 1)
        )
    if fill.rounded:
        np.rint(values, out=values)
    if fill.row_scales:
        values *= np.array(fill.row_scales[rows], np.float32).repeat(row_size)
    return values.reshape(-1, *tensor.shape[1:])


def seeded(tensor: Tensor, seed: int) -> np.ndarray:
    """The tensor in its logical shape: int32 for indices, and float32 otherwise."""
    return _seeded_rows(tensor, seed, slice(0, tensor.shape[0]))


def seeded_parts(
    tensor: Tensor, seed: int, parts: int, only: Iterable[int] | None = None
) -> Iterator[tuple[int, slice, np.ndarray]]:
    """The same in equal parts of the first axis, or `only` some of them, in slices of a part's own rows."""
    count, size = max(1, BLOCK * tensor.shape[0] // tensor.size), tensor.shape[0] // parts
    for part in range(parts) if only is None else only:
        for first in range(0, size, count):
            end = min(first + count, size)
            yield (
                part,
                slice(first, end),
                _seeded_rows(tensor, seed, slice(part * size + first, part * size + end)),
            )


def seeded_blocks(tensor: Tensor, seed: int) -> Iterator[tuple[slice, np.ndarray]]:
    """The same in slices of the first axis, to be copied into the tensor's stored type and layout."""
    return ((rows, block) for _, rows, block in seeded_parts(tensor, seed, 1))
