"""The main program of the framework workers. A launcher gives it the backend's name."""

import json
import os
import sys
from functools import partial

from dnnsweep_workers.placement import Placement
from dnnsweep_workers.protocol import Backend, serve


def start(name: str, placement: Placement) -> Backend:
    """Imports the framework only now, as it sizes its thread pools when it is imported."""
    if name == "jax":
        from dnnsweep_workers.jax_backend.backend import JaxBackend

        return JaxBackend(placement)
    placement.bind_openmp()
    from dnnsweep_workers.torch_backend.backend import TorchBackend

    return TorchBackend(placement, compiled=name == "torch-compile")


if __name__ == "__main__":
    if setup := os.environ.get("DNNSWEEP_RANK"):
        from dnnsweep_workers.torch_backend.rank import serve_rank

        serve_rank(partial(start, sys.argv[1]), json.loads(setup))
    sys.exit(serve(partial(start, sys.argv[1])))
