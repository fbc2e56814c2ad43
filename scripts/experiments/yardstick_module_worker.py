"""The main program of yardstick.py's `torch-module` backend."""

import os
import sys

from dnnsweep_workers.placement import Placement
from dnnsweep_workers.protocol import Backend, serve


def start(placement: Placement) -> Backend:
    """Imports PyTorch only once its threads are set, as the `torch` worker does."""
    placement.bind_openmp()
    from yardstick_interleaved import InterleavedBackend
    from yardstick_modules import ModuleBackend

    if seconds := os.environ.get("YARDSTICK_IN_TURN"):
        return InterleavedBackend(placement, float(seconds))
    return ModuleBackend(placement, compiled=False)


if __name__ == "__main__":
    sys.exit(serve(start))
