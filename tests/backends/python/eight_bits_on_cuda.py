"""The 8-bit calls that the workers make only on a GPU, run by the frameworks' CPU code.

The arguments are a JSON file of graphs by name, and the test class.
"""

import importlib
import json
import sys
import unittest
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

from dnnsweep_workers.graph import Graph, Quantised, parse_graph
from dnnsweep_workers.protocol import Model
from dnnsweep_workers.quantise import fold_batch_norms

importlib.import_module(f"dnnsweep_workers.{sys.argv[2].lower()}_backend.kernels")  # registers the ops
GRAPHS = {name: parse_graph(each) for name, each in json.loads(Path(sys.argv[1]).read_text()).items()}
DISTANCES = {"int8": (0.003, 0.06), "fp8": (0.02, 0.15)}  # quantising shows, and does no more than it must


def expect_near_floats(load: Callable[[Graph], Model], name: str, precision: Quantised) -> None:
    checksums = []
    for graph in GRAPHS[name], fold_batch_norms(replace(GRAPHS[name], quantised=precision)):
        model = load(graph)
        model.run(1)
        checksums.append(np.array(model.loss().checksum))
    distance = np.linalg.norm(checksums[0] - checksums[1]) / np.linalg.norm(checksums[0])
    least, most = DISTANCES[precision]
    assert least < distance < most, (name, precision, distance)


class Torch(unittest.TestCase):
    def load(self, graph: Graph) -> Model:
        import torch

        from dnnsweep_workers.torch_backend import model, quantised

        with patch.object(quantised, "on_onednn", return_value=False):
            return model.TorchModel(graph, torch.device("cpu"), False, False)

    def test_matmuls(self) -> None:
        expect_near_floats(self.load, "fc", "int8")
        expect_near_floats(self.load, "fc", "fp8")

    def test_experts(self) -> None:
        expect_near_floats(self.load, "experts", "int8")
        expect_near_floats(self.load, "experts", "fp8")

    def test_experts_in_hoppers_grouped_matmul_are_as_in_a_loop(self) -> None:
        import torch

        from dnnsweep_workers.torch_backend.kernels import experts

        def grouped_mm(*operands: torch.Tensor, out_dtype: torch.dtype) -> torch.Tensor:
            x, weights, of_rows, of_outputs, ends = operands
            # The meta kernel makes the checks that the CUDA one does.
            torch.ops.aten._scaled_grouped_mm(
                *(each.to("meta") for each in operands), out_dtype=torch.bfloat16
            )
            parts = zip(x.float().tensor_split(ends[:-1].tolist()), weights.float(), of_outputs, strict=True)
            return (
                torch.cat([rows @ weight * scales for rows, weight, scales in parts]) * of_rows[:, None]
            ).to(out_dtype)

        graph = replace(GRAPHS["experts"], quantised="fp8")
        with (
            patch.object(experts, "_cuda_generation", return_value=9),
            patch.object(torch, "_scaled_grouped_mm", side_effect=grouped_mm) as calls,
        ):
            grouped = self.load(graph).loss().checksum
        self.assertEqual(calls.call_count, 2)
        np.testing.assert_allclose(grouped, self.load(graph).loss().checksum, atol=1e-3)

    def test_refuses_convolutions(self) -> None:
        with self.assertRaisesRegex(Exception, "PyTorch has no fp8 convolution"):
            self.load(replace(GRAPHS["cnn"], quantised="fp8"))


class Jax(unittest.TestCase):
    def test_fp8_matmuls_and_int8_convolutions(self) -> None:
        import jax

        from dnnsweep_workers.jax_backend.model import JaxModel

        def load(graph: Graph) -> Model:
            return JaxModel(graph, jax.devices("cpu")[0], False, None, False)

        expect_near_floats(load, "fc", "fp8")
        expect_near_floats(load, "experts", "fp8")
        expect_near_floats(load, "cnn", "int8")


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[2:]])
