"""A framework's peak FLOP/s and memory bandwidth on its device."""

import time
from collections.abc import Callable, Iterable

from . import host

Probe = tuple[int, Callable[[int], object]]
"""The work of one call, and a function that makes that many calls and waits for the device."""

_SAMPLE_SECONDS = 0.02
_PROBE_SECONDS = 0.3


def _rate(probe: Probe) -> float:
    work, repeat = probe
    repeat(1)  # compiles, and touches the memory
    best, calls = 0.0, 1
    deadline = time.perf_counter() + _PROBE_SECONDS
    while (start := time.perf_counter()) < deadline:
        repeat(calls)
        seconds = time.perf_counter() - start
        best = max(best, work * calls / seconds)
        if seconds < _SAMPLE_SECONDS:
            calls *= 2
    return best


def measure_ceilings(
    cpu: bool,
    matmul: Callable[[int], Probe],
    streams: Callable[[int], Iterable[Probe]],
    other_probes: Iterable[Probe] = (),
) -> dict[str, float]:
    """`matmul` multiplies square matrices of a side; `streams` pass over a number of fp32 values."""
    flops_per_s = max(map(_rate, other_probes), default=0.0)
    for side in (256, 512, 1024, 2048, 4096) if cpu else (2048, 4096, 8192):
        if flops_per_s and 2 * side**3 / flops_per_s > _PROBE_SECONDS:
            break  # a slow device reaches its peak at smaller sizes
        flops_per_s = max(flops_per_s, _rate(matmul(side)))
    stream_bytes = min(max(4 * host.largest_cache_bytes(), 1 << 28), 1 << 31) if cpu else 1 << 30
    return {"flops_per_s": flops_per_s, "bytes_per_s": max(map(_rate, streams(stream_bytes // 4)))}
