"""The main program of yardstick.py's `torch-module` backend."""

import os
import sys

from dnnsweep_workers.protocol import Backend, serve


def start(device: str) -> Backend:
    """Imports PyTorch only once its threads are set, as the `torch` worker does."""
    from yardstick_modules import ModuleBackend
    from yardstick_turns import TurnTakingBackend

    if seconds := os.environ.get("YARDSTICK_IN_TURN"):
        return TurnTakingBackend(device, float(seconds))
    return ModuleBackend(device, compiled=False)


if __name__ == "__main__":
    sys.exit(serve(start))
