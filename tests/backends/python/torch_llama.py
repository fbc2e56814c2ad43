"""The PyTorch worker's `llama`. The arguments are a JSON file of graphs by mode, and the tests to run."""

import json
import sys
import unittest
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend

from dnnsweep_workers import seeded
from dnnsweep_workers.graph import Graph, parse_graph
from dnnsweep_workers.heads import GroupedAttention, GroupedCachedAttention
from dnnsweep_workers.torch_backend.kernels import attention as kernels
from dnnsweep_workers.torch_backend.model import TorchModel

GRAPHS = {name: parse_graph(each) for name, each in json.loads(Path(sys.argv[1]).read_text()).items()}


def load(graph: Graph, compiled: bool = False, inspect: bool = False) -> TorchModel:
    return TorchModel(graph, torch.device("cpu"), compiled, inspect)


@contextmanager
def results_of(name: str) -> Iterator[list[Any]]:
    """Collects what a function of the attention kernels returns."""
    function = getattr(kernels, name)
    results = []

    def watched(*arguments: Any) -> Any:
        results.append(function(*arguments))
        return results[-1]

    with patch.object(kernels, name, watched):
        yield results


def new_keys_and_values(graph: Graph) -> list[list[Tensor]]:
    """Of each layer, as [batch, kv_heads, positions of the step, D]."""
    model = load(graph, inspect=True)
    layers = []
    for op in (node.op for node in graph.nodes):
        if isinstance(op, GroupedAttention | GroupedCachedAttention):
            batch, length, _ = graph.tensors[op.input].shape
            heads = torch.tensor(model.read(op.input, False)).view(batch, length, op.all_heads(), -1)
            layers.append(list(heads.transpose(1, 2)[:, op.heads :].chunk(2, 1)))
    return layers


def expect_every_step_to_write(graph: Graph, compiled: bool) -> None:
    expected = new_keys_and_values(graph)
    with results_of("_make_grouped_cache") as caches:
        model = load(graph, compiled)
    caches.reverse()  # the last node is lowered first
    written = [[part[:, :, -expected[0][0].shape[2] :] for part in cache] for cache in caches]
    for _ in range(2):
        for part in (part for cache in written for part in cache):
            part.zero_()
        model.run(1)
        torch.testing.assert_close(written, expected, atol=1e-4, rtol=1e-4)


class Eager(unittest.TestCase):
    def test_writes_the_caches_in_every_step(self) -> None:
        for mode in "prefill", "decode":
            with self.subTest(mode):
                expect_every_step_to_write(GRAPHS[mode], compiled=False)

    def test_makes_one_rotary_table_at_load(self) -> None:
        with results_of("_make_rotary_table") as tables:
            load(GRAPHS["prefill"]).run(2)
        self.assertEqual(len(tables), 1)

    def test_seeds_a_cache_once_and_in_blocks(self) -> None:
        graph = GRAPHS["decode"]
        whole = load(graph).loss()
        with (
            patch.object(seeded, "BLOCK", 100),
            patch.object(torch, "from_numpy", wraps=torch.from_numpy) as copies,
        ):
            self.assertEqual(load(graph).loss(), whole)
        sizes = [call.args[0].size for call in copies.call_args_list]
        self.assertLessEqual(max(sizes), 100)
        head_size = graph.tensors[graph.with_role("input")[0]].shape[2]
        seeds = sum(each.size for each in graph.tensors if each.role != "activation")
        self.assertEqual(sum(sizes), seeds + head_size)  # the rotary table of one position

    def test_broadcasts_heads_where_no_kernel_takes_groups(self) -> None:
        graph = GRAPHS["train"]
        expected = load(graph).gradient_norm()
        function = torch.nn.functional.scaled_dot_product_attention
        with (
            patch.object(torch, "_fused_sdp_choice", return_value=SDPBackend.MATH.value),
            patch.object(torch.nn.functional, "scaled_dot_product_attention", wraps=function) as attention,
        ):
            found = load(graph).gradient_norm()
        self.assertEqual({part.stride(1) for call in attention.call_args_list for part in call.args[1:]}, {0})
        torch.testing.assert_close(tuple(found), tuple(expected), atol=1e-4, rtol=1e-4)


class Compiled(unittest.TestCase):
    def test_writes_the_caches_in_every_step(self) -> None:
        from torch._inductor import config

        for mode in "prefill", "decode":
            with self.subTest(mode), config.patch(freezing=True):
                expect_every_step_to_write(GRAPHS[mode], compiled=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    unittest.main(argv=[sys.argv[0], *sys.argv[2:]])
