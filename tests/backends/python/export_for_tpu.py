"""Lowers the JAX step of each graph in a file of JSON lines for the TPU, and prints what came out."""

import json
import sys
from pathlib import Path

import jax

from dnnsweep_workers.graph import parse_graph
from dnnsweep_workers.jax_backend.program import Program

if __name__ == "__main__":
    for line in Path(sys.argv[1]).read_text().splitlines():
        program = Program(parse_graph(json.loads(line)))
        step = jax.jit(program.step, donate_argnums=0)
        exported = jax.export.export(step, platforms=["tpu"])(*program.shape_specs())
        lines = exported.mlir_module().splitlines()
        matmuls = [
            each for each in lines if "stablehlo.dot_general" in each or "stablehlo.convolution" in each
        ]
        strict = sum("HIGHEST" in each for each in matmuls)
        print(json.dumps({"platforms": exported.platforms, "matmuls": len(matmuls), "strict": strict}))
