#!/bin/sh
# A worker that runs plain PyTorch modules, to check that the `torch` worker is as fast as they are:
#   dnnsweep run yardstick --backend torch --backend module=scripts/experiments/torch-module.sh -o fair.csv
#   dnnsweep compare fair.csv --base module --new torch
root=$(dirname "$0")/../..
export PATH="$PATH:$root/build/bin" PYTHONPATH="$root/scripts/experiments:$root/tests/golden${PYTHONPATH:+:$PYTHONPATH}"
exec dnnsweep-backend-torch --python -B -c '
from dnnsweep_workers.protocol import serve

def start(placement):
    placement.bind_openmp()  # PyTorch sizes its thread pool when it is imported
    from module_backend import ModuleBackend
    return ModuleBackend(placement, compiled=False)

raise SystemExit(serve(start))'
