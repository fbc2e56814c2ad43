"""Fills torch.compile's cache by loading the cases side by side, before any of them is timed."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from commands import DNNSWEEP, Commands
from record import Row

_ONE_STEP = [f"--set={each}" for each in ("rounds=1", "repeats=1", "warmup=0", "sample_time=0", "timeout=1h")]
_PROCESS_BYTES = 1.5e9  # a CUDA context and the libraries' workspaces


def cache_folder() -> Path:
    """It outlasts the command, so that a later one on the same host compiles nothing again."""
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return caches.absolute() / "dnnsweep" / "inductor"


def cache_variables() -> dict[str, str]:
    return {"TORCHINDUCTOR_CACHE_DIR": str(cache_folder())}


class Memory:
    """Makes a case wait until the device has room for it."""

    def __init__(self, total_bytes: float) -> None:
        self._total_bytes = total_bytes
        self._reserved: list[float] = []
        self._changed = threading.Condition()

    @contextmanager
    def reserve(self, size: float) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(
                lambda: not self._reserved or sum(self._reserved, size) <= self._total_bytes
            )
            self._reserved.append(size)
        try:
            yield
        finally:
            with self._changed:
                self._reserved.remove(size)
                self._changed.notify_all()


def _rotated_cpus(first: int) -> str:
    """A worker imports PyTorch on its first CPU alone, so each worker gets another one first."""
    cpus = sorted(os.sched_getaffinity(0))
    first %= len(cpus)
    return f"--set=cores={cpus[first:] + cpus[:first]}"


def precompile(
    commands: Commands, cases: list[Row], options: list[str], memory_bytes: float, jobs: int
) -> set[str]:
    """Returns the ids of the cases that compiled. `options` name the config and the device."""
    memory = Memory(memory_bytes)
    variables = cache_variables() | {"OMP_WAIT_POLICY": "passive"}

    def compiles(index: int, case: Row) -> bool:
        command = "run", *options, "--backend=torch-compile", f"--case={case['case']}", "--quiet", "-o", "-"
        # The plan's figure is a lower bound. A case that runs out of memory is tried again with more.
        for factor in (2, 6):
            with memory.reserve(factor * float(case["memory_bytes"]) + _PROCESS_BYTES):
                status, text = commands.run(
                    f"compile {index}",
                    DNNSWEEP,
                    *command,
                    *_ONE_STEP,
                    _rotated_cpus(index),
                    variables=variables,
                )
            if "out_of_memory" not in text:
                break
        return status == 0

    slowest_first = sorted(cases, key=lambda case: (case["model"] in ("fc", "rnn"), case["mode"] != "train"))
    with ThreadPoolExecutor(jobs) as pool:
        compiled = list(pool.map(compiles, range(len(cases)), slowest_first))
    # Inductor timed its kernels' launch configurations on a shared device. Without these files it times them
    # again when the case is measured.
    for choice in cache_folder().rglob("*.best_config"):
        choice.unlink(missing_ok=True)
    return {case["case"] for case, done in zip(slowest_first, compiled, strict=True) if done}
