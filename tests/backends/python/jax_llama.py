"""The JAX worker's `llama`. The argument is a JSON file of graphs by mode."""

import json
import sys
import unittest
from pathlib import Path
from unittest.mock import patch

import jax
import numpy as np

from dnnsweep_workers import seeded
from dnnsweep_workers.graph import parse_graph
from dnnsweep_workers.heads import GroupedAttention, GroupedCachedAttention
from dnnsweep_workers.jax_backend.program import Program

GRAPHS = {name: parse_graph(each) for name, each in json.loads(Path(sys.argv[1]).read_text()).items()}


class Caches(unittest.TestCase):
    def test_are_written_in_their_donated_buffers(self) -> None:
        for graph in GRAPHS["prefill"], GRAPHS["decode"]:
            program, inspected = Program(graph), Program(graph, inspect=True)
            fixed = {each: program.stored(each) for each in program.fixed}
            first = program.first_state({}, lambda value: jax.device_put(value, may_alias=False))
            _, outputs = jax.block_until_ready(jax.jit(inspected.step)(first, fixed))
            step = jax.jit(program.step, donate_argnums=0).lower(first, fixed).compile()
            donated_bytes = sum(each.nbytes for each in jax.tree.leaves(first))
            self.assertEqual(step.memory_analysis().alias_size_in_bytes, donated_bytes)
            state, _ = step(first, fixed)
            self.assertEqual(len(state.caches), 2)
            for op in (node.op for node in graph.nodes):
                if isinstance(op, GroupedAttention | GroupedCachedAttention):
                    batch, length, _ = graph.tensors[op.input].shape
                    heads = np.asarray(outputs[op.input]).reshape(batch, length, op.all_heads(), -1)
                    written = np.concatenate(state.caches[op.input], axis=1)[:, :, -length:]
                    np.testing.assert_allclose(written, heads.swapaxes(1, 2)[:, op.heads :], atol=1e-4)

    def test_have_no_second_copy(self) -> None:
        graph = GRAPHS["decode"]
        self.assertEqual(Program(graph).fixed, graph.with_role("indices", "parameter"))


class Seeding(unittest.TestCase):
    def test_gives_the_same_in_blocks(self) -> None:
        graph = GRAPHS["decode"]
        program = Program(graph)
        with patch.object(seeded, "BLOCK", 1):
            for each in program.fixed:
                whole = seeded.seeded(graph.tensors[each], graph.seed)
                np.testing.assert_array_equal(program.stored(each), whole.transpose(program.axes[each]))


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
