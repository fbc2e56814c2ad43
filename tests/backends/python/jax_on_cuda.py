"""The JAX worker's use of cuDNN's attention, without a GPU. The argument is a JSON file of graphs by name."""

import json
import re
import sys
import unittest
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import jax
import numpy as np

from dnnsweep_workers.batch import fed_tensors
from dnnsweep_workers.graph import Graph, parse_graph
from dnnsweep_workers.jax_backend.model import JaxModel
from dnnsweep_workers.jax_backend.program import Program

GRAPHS = {name: parse_graph(each) for name, each in json.loads(Path(sys.argv[1]).read_text()).items()}
ATTENTION = jax.nn.dot_product_attention


def with_cudnn() -> Any:
    return patch("jax._src.cudnn.fused_attention_stablehlo.check_cudnn_version", lambda: 91900)


def load(graph: Graph, ampere: bool) -> JaxModel:
    return JaxModel(graph, jax.devices("cpu")[0], False, None, ampere)


def checksum(model: JaxModel) -> Any:
    model.run(1)
    return np.array(model.loss().checksum)


def attention_in_xla(*operands: Any, implementation: str, is_causal: bool) -> Any:
    return ATTENTION(*operands, implementation="xla", is_causal=is_causal)


class CudnnAttention(unittest.TestCase):
    def test_lowers_to_cudnns_calls(self) -> None:
        forward, backward = "fmhaSoftmax", "fmhaSoftmaxBackward"
        for name, calls, mask in (
            ("transformer", [forward, backward], "CAUSAL"),
            ("decode", [forward, forward], "NO_MASK"),
            ("llama", [forward, forward, backward, backward], "CAUSAL"),
            ("llama_prefill", [forward, forward], "CAUSAL"),
            ("llama_decode", [forward, forward], "NO_MASK"),
        ):
            with self.subTest(name), with_cudnn():
                program = Program(replace(GRAPHS[name], precision="bf16"), cudnn_attention=True)
                traced = jax.jit(program.step).trace(*program.shape_specs())
                text = traced.lower(lowering_platforms=("cuda",)).as_text()
                self.assertEqual(re.findall(r"__cudnn\$(\w+)", text), calls)
                self.assertIn(mask, text)

    def test_gives_cudnn_the_right_axes(self) -> None:
        graph = replace(GRAPHS["decode"], precision="bf16")  # its prefill attends causally
        plain = checksum(load(graph, ampere=False))
        with patch("jax.nn.dot_product_attention", side_effect=attention_in_xla) as attention:
            model = load(graph, ampere=True)
        self.assertEqual({call.kwargs["is_causal"] for call in attention.call_args_list}, {False, True})
        self.assertNotIn("not fused", str(model.summary()["notes"]))
        self.assertLess(np.linalg.norm(checksum(model) - plain), 0.03 * np.linalg.norm(plain))

    def test_gives_cudnn_each_key_and_value_head_once(self) -> None:
        for name in "llama_prefill", "llama_decode":
            graph = replace(GRAPHS[name], precision="bf16")
            plain = checksum(load(graph, ampere=False))
            with patch("jax.nn.dot_product_attention", side_effect=attention_in_xla) as attention:
                model = load(graph, ampere=True)
            self.assertEqual([part.shape[2] for part in attention.call_args.args], [6, 2, 2])
            self.assertNotIn("not fused", str(model.summary()["notes"]))
            self.assertLess(np.linalg.norm(checksum(model) - plain), 0.03 * np.linalg.norm(plain))

    def test_names_a_refusal(self) -> None:
        graph = replace(GRAPHS["narrow_heads"], precision="bf16")
        with with_cudnn():
            model = load(graph, ampere=True)
        self.assertRegex(model.summary()["notes"][-1], "^attention is not fused: .*a multiple of 8")
        np.testing.assert_array_equal(checksum(model), checksum(load(graph, ampere=False)))

    def test_is_not_tried_in_fp32(self) -> None:
        self.assertEqual(load(GRAPHS["narrow_heads"], ampere=True).summary()["notes"], [])


class Feeding(unittest.TestCase):
    @patch("dnnsweep_workers.jax_backend.model.fed_tensors", lambda graph, _: fed_tensors(graph, cpu=False))
    def test_overlapped_takes_the_same_batches_as_serial(self) -> None:
        serial, overlapped = (
            load(replace(GRAPHS["decode"], feed=feed), False) for feed in ("serial", "overlapped")
        )
        steps = [checksum(serial) for _ in range(4)]
        np.testing.assert_array_equal([checksum(overlapped) for _ in range(4)], steps)
        self.assertEqual(len({tuple(each) for each in steps}), 3)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
