"""The PyTorch worker's experts. The argument is a JSON file of graphs by mode."""

import json
import sys
import unittest
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import Mock, patch

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from dnnsweep_workers import mixture
from dnnsweep_workers.batch import rank_share
from dnnsweep_workers.graph import Graph, parse_graph
from dnnsweep_workers.torch_backend.kernels import DTYPES, experts
from dnnsweep_workers.torch_backend.model import TorchModel

GRAPH = parse_graph(json.loads(Path(sys.argv[1]).read_text())["train"])  # 4 experts, 2 active, seed 42
(OP,) = (node.op for node in GRAPH.nodes if isinstance(node.op, experts.Experts))


class Calls(TorchDispatchMode):  # type: ignore[misc]
    """Counts ATen calls by their name and the number of elements in their result."""

    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[tuple[str, int]] = Counter()

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor) and not op.is_view:
            self.counts[op.overloadpacket.__name__, result.numel()] += 1
        return result


def gradient_pass(graph: Graph) -> tuple[float, Counter[tuple[str, int]], str]:
    model = TorchModel(graph, torch.device("cpu"), False, False)
    with Calls() as calls:
        norm = model.gradient_norm().value
    return norm, calls.counts, str(model.summary()["notes"])


class Choice(unittest.TestCase):
    def test_is_that_of_the_example(self) -> None:
        self.assertEqual(OP.choice(GRAPH, 0).experts[:4].tolist(), [[0, 3], [2, 1], [3, 1], [2, 3]])

    def test_is_the_same_in_blocks_and_over_ranks(self) -> None:
        whole = OP.choice(GRAPH, 0).experts
        with patch.object(mixture, "CHUNK", 12):
            shares = [OP.choice(rank_share(replace(GRAPH, ranks=2), rank), rank).experts for rank in (0, 1)]
        np.testing.assert_array_equal(np.concatenate(shares), whole)

    def test_takes_the_lower_expert_in_a_tie(self) -> None:
        with patch.object(mixture, "seeded_bits", lambda seed, stream, indices: np.minimum(indices % 4, 1)):
            self.assertEqual(OP.choice(GRAPH, 0).experts[0].tolist(), [1, 2])


@unittest.skipIf(torch.__version__ < "2.9", "this PyTorch has no grouped matmul")
class Matmuls(unittest.TestCase):
    def test_are_grouped_or_else_a_loop_with_one_gradient(self) -> None:
        norm, calls, notes = gradient_pass(GRAPH)
        self.assertEqual(sum(count for (name, _), count in calls.items() if name == "_grouped_mm"), 6)
        self.assertNotIn("grouped", notes)
        with patch.object(experts, "_has_grouped_mm", return_value=False):
            norm_of_loop, calls, notes = gradient_pass(GRAPH)
        self.assertAlmostEqual(norm_of_loop / norm, 1, places=5)
        self.assertIn("no grouped matmul", notes)
        size = GRAPH.tensors[OP.gate_and_up].size
        self.assertEqual({name: count for (name, each), count in calls.items() if each == size}, {"stack": 1})

    def test_are_a_loop_when_compiled_for_a_cpu(self) -> None:
        for compiled in False, True:
            at = Mock(graph=GRAPH, dtype=torch.bfloat16, device=torch.device("cpu"), compiled=compiled)
            self.assertEqual(experts._has_grouped_mm(at, [16, 8], [1, 2]), not compiled)

    def test_are_grouped_on_a_gpu_only_where_the_host_does_not_wait(self) -> None:
        def grouped(generation: int, graph: Graph, size: int = 8, counts: tuple[int, ...] = (1, 2)) -> bool:
            at = Mock(graph=graph, dtype=DTYPES[graph.precision], device=torch.device("cuda"))
            with patch.object(experts, "_cuda_generation", return_value=generation):
                return experts._has_grouped_mm(at, [16, size], list(counts))

        bf16 = replace(GRAPH, precision="bf16")
        self.assertEqual([each for each in range(7, 13) if grouped(each, bf16)], [9, 10])
        self.assertEqual([each for each in range(7, 13) if grouped(each, bf16, counts=(3, 0))], [9])
        self.assertFalse(grouped(9, GRAPH) or grouped(9, replace(GRAPH, precision="fp16")))
        self.assertFalse(grouped(9, bf16, size=12) or grouped(9, bf16, counts=(1,) * 1024))


if __name__ == "__main__":
    torch.set_num_threads(1)
    unittest.main(argv=sys.argv[:1])
