"""The 8-bit calls that the workers make only on a GPU, run by the frameworks' CPU code.

The arguments are a JSON file of graphs by name, and the test class.
"""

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
        expect_near_floats(load, "cnn", "int8")


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[2:]])
