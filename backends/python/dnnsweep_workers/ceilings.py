"""A framework's peak FLOP/s and memory bandwidth on its device."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from . import host
from .placement import Placement, unpinned

Probe = tuple[int, Callable[[int], object]]
"""The work of one call, and a function that makes that many calls and waits for the device."""

_SAMPLE_SECONDS = 0.02
_PROBE_SECONDS = 0.3


def _rates(probe: Probe) -> list[float]:
    work, repeat = probe
    repeat(1)  # compiles, and touches the memory
    rates, calls = [], 1
    deadline = time.perf_counter() + _PROBE_SECONDS
    while (start := time.perf_counter()) < deadline:
        repeat(calls)
        seconds = time.perf_counter() - start
        rates.append(work * calls / seconds)
        if seconds < _SAMPLE_SECONDS:
            calls *= 2
    return rates


def _best_rate(probe: Probe) -> float:
    return max(_rates(probe))


def _cpu_bandwidth(placement: Placement) -> float:
    """Runs the native backend's probe, as a framework's own kernels reach only part of the rate."""
    program = Path(__file__).resolve().parents[4] / "bin" / "dnnsweep-bandwidth"
    host.wait_until_quiet()
    with unpinned():
        done = subprocess.run(
            [program],
            env=os.environ | placement.openmp_binding(),
            capture_output=True,
            text=True,
            check=False,
        )
    if done.returncode != 0:
        raise RuntimeError(f"{program.name} ended with status {done.returncode}: {done.stderr.strip()}")
    return float(done.stdout)


def measure_ceilings(
    cpu: Placement | None,
    matmul: Callable[[int], Probe],
    read: Callable[[int], Probe],
    other_probes: Iterable[Probe] = (),
) -> dict[str, float]:
    """`cpu` is None on an accelerator. `matmul` takes the side of a square, and `read` a count of floats."""
    flops_per_s = max(map(_best_rate, other_probes), default=0.0)
    for side in (256, 512, 1024, 2048, 4096) if cpu else (2048, 4096, 8192):
        if flops_per_s and 2 * side**3 / flops_per_s > _PROBE_SECONDS:
            break  # a slow device reaches its peak at smaller sizes
        flops_per_s = max(flops_per_s, _best_rate(matmul(side)))
    bytes_per_s = _cpu_bandwidth(cpu) if cpu else statistics.median(_rates(read(1 << 28)))
    return {"flops_per_s": flops_per_s, "bytes_per_s": bytes_per_s}
