"""The process that a framework runs in: its environment, its processor and its memory."""

import ctypes
import os
import re
import resource
import time
from contextlib import suppress
from pathlib import Path

from .graph import Precision, Quantised

# Each of these would let a case run in another precision, by another method or on other cores.
_REMOVED = re.compile(
    r"(ONEDNN|DNNL)_DEFAULT_FPMATH_MODE|TF_SET_ONEDNN_FPMATH_MODE|MKL_BLAS_COMPUTE_MODE|NVIDIA_TF32_OVERRIDE"
    r"|CUBLAS_EMULATE_SINGLE_PRECISION|TORCH_ALLOW_TF32_CUBLAS_OVERRIDE|TRITON_F32_DEFAULT"
    r"|TORCHINDUCTOR_.*(FAST|UNSAFE)_MATH.*|TORCH_COMPILE_DISABLE|TORCHDYNAMO_(DISABLE|SUPPRESS_ERRORS)"
    r"|JAX_(DEFAULT_MATMUL_PRECISION|ENABLE_X64|DISABLE_JIT)|(OMP|MKL|MKL_DOMAIN|DNNL)_NUM_THREADS"
    r"|OMP_(THREAD_LIMIT|DYNAMIC|PLACES|PROC_BIND|NESTED|MAX_ACTIVE_LEVELS)|GOMP_CPU_AFFINITY"
    r"|KMP_(AFFINITY|HW_SUBSET|PLACE_THREADS|ALL_THREADS|DEVICE_THREAD_LIMIT)"
)
_REPORTED = re.compile(
    r"(OMP|GOMP|KMP|MKL|DNNL|ONEDNN|MALLOC|ATEN|PYTORCH|TORCHINDUCTOR|TORCH_CUDNN|TORCH_BLAS|XLA|JAX|LIBTPU)_.*"
    r"|LD_PRELOAD|GLIBC_TUNABLES|THP_MEM_ALLOC_ENABLE|CUDA_LAUNCH_BLOCKING"
)

_FIRST_LIMIT = resource.getrlimit(resource.RLIMIT_DATA)


def clean_environment() -> dict[str, str]:
    """Removes the variables that change results, and returns those left that change speed."""
    for name in list(filter(_REMOVED.fullmatch, os.environ)):
        del os.environ[name]
    if flags := os.environ.get("XLA_FLAGS"):
        os.environ["XLA_FLAGS"] = " ".join(flag for flag in flags.split() if "fast_math" not in flag)
    return {name: value for name, value in os.environ.items() if _REPORTED.fullmatch(name)}


def _proc_field(file: str, *names: str) -> str:
    found = re.search(rf"^(?:{'|'.join(names)})\s*:\s*(.*)$", Path("/proc", file).read_text(), re.MULTILINE)
    return found[1].strip() if found else ""


def processor_name() -> str:
    return _proc_field("cpuinfo", "model name") or os.uname().machine


def emulation_notes(precision: Precision | Quantised) -> list[str]:
    native_with = {
        "bf16": ["avx512_bf16", "amx_bf16", "bf16"],
        "fp16": ["avx512_fp16", "amx_fp16", "asimdhp"],
    }.get(precision, [])
    if native_with and set(native_with).isdisjoint(_proc_field("cpuinfo", "flags", "Features").split()):
        return [f"{precision} is emulated on this processor"]
    return []


def unquantised_precision() -> Precision:
    """Of what a quantised case leaves as floats: fp32 is faster than an emulated bf16."""
    return "fp32" if emulation_notes("bf16") else "bf16"


def require_memory(needed_bytes: int, allowed_bytes: int | None) -> None:
    if allowed_bytes is not None and needed_bytes > allowed_bytes:
        needed, allowed = (f"{each / 2**20:.1f} MiB" for each in (needed_bytes, allowed_bytes))
        raise MemoryError(f"needs at least {needed}, and {allowed} is available")


def limit_memory(more_bytes: int | None) -> None:
    """Makes allocations fail once the process has grown by that much, before the kernel would kill it."""
    soft, hard = _FIRST_LIMIT
    if more_bytes is not None:
        limit = 1024 * int(_proc_field("self/status", "VmData").removesuffix("kB")) + more_bytes
        soft = min(limit, 2**63 - 1 if soft == resource.RLIM_INFINITY else soft)
    resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))


def return_free_memory() -> None:
    """Releases the last model's memory to the system, so that the next worker can use it."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _runnable_threads() -> int:
    """Includes the caller; 0 without /proc. A thread that waits for its core uses no processor time."""
    count = 0
    for status in Path("/proc/self/task").glob("*/status"):
        with suppress(OSError):  # the thread has ended
            count += "\nState:\tR" in status.read_text(errors="replace")
    return count


def wait_until_quiet() -> None:
    """OpenMP's threads spin for a while after their last work, on cores that the next worker needs."""
    interval = 0.02
    for _ in range(50):
        before = time.process_time()
        time.sleep(interval)
        if time.process_time() - before < interval / 10 and _runnable_threads() <= 1:
            return
