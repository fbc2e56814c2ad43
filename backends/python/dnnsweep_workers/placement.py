"""Which CPUs the worker's threads run on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from .errors import UnavailableError

_FIRST_CORES = os.sched_getaffinity(0)


@dataclass(frozen=True)
class Placement:
    threads: int
    cores: list[int]  # a logical CPU for each thread, or empty
    device: str
    ranks: int = 1  # that this process computes, each with `threads`

    def confine(self) -> None:
        """Must come before a framework is imported."""
        os.environ["OMP_NUM_THREADS"] = os.environ["PJRT_NPROC"] = str(self.threads * self.ranks)
        if not self.cores:
            return
        try:
            for thread in _affinities():
                with suppress(ProcessLookupError):  # the thread has ended
                    os.sched_setaffinity(thread, self.cores)
        except OSError as error:
            raise UnavailableError(f"cannot run on CPUs {self.cores}: {error.strerror}") from None

    def openmp_binding(self) -> dict[str, str]:
        """The variables that ask OpenMP for a core for each thread."""
        places = ",".join(f"{{{core}}}" for core in self.cores)
        return {"OMP_PLACES": places, "OMP_PROC_BIND": "close"} if self.cores else {}

    def bind_openmp(self) -> None:
        """Must come before OpenMP is loaded."""
        os.environ.update(self.openmp_binding())
        # As in the oneDNN worker, a waiting thread spins briefly and then sleeps. One that yields loses a
        # whole time slice to any other busy process.
        os.environ.setdefault("KMP_USE_YIELD", "2")
        if "OMP_WAIT_POLICY" not in os.environ:
            os.environ.setdefault("KMP_BLOCKTIME", "5")

    def verify_bound(self) -> None:
        """For a framework whose OpenMP threads have started: each core must have a thread bound to it."""
        # LLVM's runtime registers itself in a file, which it leaves behind unless the process exits normally.
        with suppress(OSError):
            Path(f"/dev/shm/__KMP_REGISTERED_LIB_{os.getpid()}_{os.getuid()}").unlink()
        affinities = list(_affinities().values())
        if missing := [core for core in self.cores if {core} not in affinities]:
            raise _misplaced(f"no OpenMP thread is bound to CPUs {missing} of {self.cores}")

    def verify_confined(self) -> None:
        """For a framework that binds no thread: every thread must have all the cores, and no others."""
        for cpus in _affinities().values():
            if self.cores and cpus != set(self.cores):
                raise _misplaced(f"a thread is on CPUs {sorted(cpus)}, and not on {self.cores}")


def _affinities() -> dict[int, set[int]]:
    """The CPUs that each thread of this process may run on."""
    found = {}
    for task in Path("/proc/self/task").iterdir():
        with suppress(ProcessLookupError):  # the thread has ended
            found[int(task.name)] = os.sched_getaffinity(int(task.name))
    return found


def _misplaced(problem: str) -> UnavailableError:
    ours = "OMP_NUM_THREADS", "OMP_PLACES", "OMP_PROC_BIND", "KMP_USE_YIELD", "KMP_BLOCKTIME"
    variables = [
        f"{name}={value}"
        for name, value in sorted(os.environ.items())
        if name.startswith(("LD_PRELOAD", "OMP_", "GOMP_", "KMP_")) and name not in ours
    ]
    return UnavailableError(f"{problem}; check {', '.join([*variables, 'the CPUs that this job may use'])}")


def unpin() -> None:
    """Lets the calling thread, and whatever it starts, use every core that the process began with."""
    os.sched_setaffinity(0, _FIRST_CORES)


@contextmanager
def unpinned() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    unpin()
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
