"""The PyTorch worker's CUDA paths, on mocks. The argument is a JSON file of graphs by name."""

import json
import math
import sys
import unittest
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args
from unittest.mock import patch

import mock_cuda
import torch

from dnnsweep_workers.batch import fed_tensors
from dnnsweep_workers.graph import Graph, OptimizerName, parse_graph
from dnnsweep_workers.torch_backend import cuda_cells, kernels
from dnnsweep_workers.torch_backend.kernels import experts
from dnnsweep_workers.torch_backend.kernels.losses import SoftmaxLoss
from dnnsweep_workers.torch_backend.kernels.rows import Dense
from dnnsweep_workers.torch_backend.model import TorchModel

GRAPHS = {name: parse_graph(each) for name, each in json.loads(Path(sys.argv[1]).read_text()).items()}
CELLS = "rnn", "lstm", "gru"


def load(graph: Graph, compiled: bool = False, inspect: bool = False) -> TorchModel:
    return TorchModel(graph, torch.device("cpu"), compiled, inspect)


def fingerprint(model: TorchModel, graph: Graph) -> list[float]:
    """The suite's requests. In training, a second norm in between must not disturb the later steps."""
    readings = []
    for steps in (1, 2, 3) if graph.training else (1, 2):
        if graph.training and steps != 2:
            readings.append(model.gradient_norm())
        model.run(steps)
        readings.append(model.loss())
    numbers = [number for each in readings for number in (each.value, *(each.checksum or []))]
    assert all(map(math.isfinite, numbers)), numbers
    return numbers


class CudaGraph(unittest.TestCase):
    def expect_as_eager(self, graph: Graph) -> None:
        eager = fingerprint(load(graph), graph)
        with mock_cuda.graphs() as runtime:
            model = load(graph, compiled=True)
            self.assertEqual(fingerprint(model, graph), eager)
            self.assertEqual(runtime.replays, 6 if graph.training else 3)
            self.assertNotIn("no CUDA graph", str(model.summary()["notes"]))

    def test_replays_the_first_steps_of_each_optimizer(self) -> None:
        for name in get_args(OptimizerName):
            with self.subTest(name):
                self.expect_as_eager(replace(GRAPHS["fc"], optimizer=name))

    def test_replays_inference_decoding_and_a_scaled_loss(self) -> None:
        self.expect_as_eager(replace(GRAPHS["fc"], mode="infer"))
        self.expect_as_eager(replace(GRAPHS["fc"], precision="fp16", loss_scale=64))
        self.expect_as_eager(GRAPHS["decode"])

    @patch("dnnsweep_workers.torch_backend.model.fed_tensors", lambda graph, _: fed_tensors(graph, cpu=False))
    def test_replays_with_fed_batches(self) -> None:
        for name in "decode", "lstm":
            serial, overlapped = (replace(GRAPHS[name], feed=feed) for feed in ("serial", "overlapped"))
            self.assertEqual(fingerprint(load(overlapped), overlapped), fingerprint(load(serial), serial))
        self.expect_as_eager(replace(GRAPHS["fc"], feed="overlapped"))

    def test_replays_llamas_prefill_and_decoding(self) -> None:
        self.expect_as_eager(GRAPHS["llama_prefill"])
        self.expect_as_eager(GRAPHS["llama_decode"])

    def test_replays_experts_in_a_grouped_matmul_and_in_a_loop(self) -> None:
        for precision in "bf16", "fp16":
            with (
                self.subTest(precision),
                patch.object(experts, "_has_grouped_mm", return_value=precision == "bf16"),
            ):
                self.expect_as_eager(replace(GRAPHS["experts"], precision=precision))

    def test_rounds_the_weights_of_cells_in_every_replay(self) -> None:
        with mock_cuda.cudnn_cells():
            self.expect_as_eager(replace(GRAPHS["lstm"], precision="bf16", learning_rate=0.1))

    def test_reads_tensors_after_a_gradient_pass_and_after_a_replay(self) -> None:
        graph = GRAPHS["fc"]

        def tensors(model: TorchModel) -> list[list[float]]:
            model.gradient_norm()
            found = [model.read(graph.logits[0], False), model.read(graph.with_role("parameter")[0], True)]
            model.run(2)
            return [*found, model.read(graph.logits[0], False)]

        eager = tensors(load(graph, inspect=True))
        with mock_cuda.graphs():
            self.assertEqual(tensors(load(graph, compiled=True, inspect=True)), eager)

    def test_frees_the_graph_for_the_gradient_pass(self) -> None:
        live_graphs = []
        dense = Dense.compute

        def watched(*arguments: Any) -> Any:
            live_graphs.append(runtime.live_graphs)
            return dense(*arguments)

        with mock_cuda.graphs() as runtime, patch.object(Dense, "compute", watched):
            model = load(GRAPHS["fc"], compiled=True)
            live_graphs.clear()
            model.gradient_norm()
        self.assertEqual((live_graphs[0], runtime.live_graphs), (0, 1))

    def test_names_a_refused_capture_and_recovers(self) -> None:
        graph = replace(GRAPHS["fc"], optimizer="adam")
        eager = fingerprint(load(graph), graph)
        for name in "_cuda_endAllocateToPool", "_cuda_endAllocateCurrentStreamToPool":  # PyTorch 2.8, and 2.7
            with self.subTest(name), mock_cuda.graphs(name) as runtime:
                runtime.refused_op = "_fused_adam_"
                model = load(graph, compiled=True)
                self.assertEqual(model.summary()["notes"], [f"no CUDA graph: {mock_cuda.REFUSAL}"])
                self.assertEqual(fingerprint(model, graph), eager)
                self.assertEqual(runtime.replays, 0)
                self.assertFalse(runtime.open_pools or runtime.generator_capturing)

    def test_leaves_the_eager_backend_alone(self) -> None:
        with mock_cuda.graphs() as runtime:
            load(GRAPHS["fc"]).run(1)
            self.assertEqual((runtime.replays, runtime.stream), (0, "default"))


class Cells(unittest.TestCase):
    def test_compute_what_the_modules_do(self) -> None:
        for graph in (replace(GRAPHS[cell], mode=mode) for cell in CELLS for mode in ("train", "infer")):
            modules = fingerprint(load(graph), graph)
            with mock_cuda.cudnn_cells():
                self.assertEqual(fingerprint(load(graph), graph), modules)

    def test_run_in_the_precision_on_flat_weights(self) -> None:
        lstm = GRAPHS["lstm"]
        for graph in (
            replace(lstm, mode=mode, precision=precision)
            for mode in ("train", "infer")
            for precision in ("fp32", "bf16", "fp16")
        ):
            with self.subTest((graph.mode, graph.precision)), mock_cuda.cudnn_cells() as calls:
                model = load(graph)
                calls.clear()
                model.run(2)
                self.assertEqual(calls, [(kernels.DTYPES[graph.precision], True)] * 2)
                self.assertNotIn("cuDNN", str(model.summary()["notes"]))

    def test_train_their_fp32_weights_in_16_bits(self) -> None:
        def changes(graph: Graph) -> list[torch.Tensor]:
            model = load(graph, inspect=True)
            before = [torch.tensor(model.read(each, False)) for each in graph.with_role("parameter")]
            model.run(3)
            after = [torch.tensor(model.read(each, False)) for each in graph.with_role("parameter")]
            return [a - b for a, b in zip(after, before, strict=True)]

        graph = replace(GRAPHS["gru"], optimizer="sgd", learning_rate=0.5)
        exact = changes(graph)
        with mock_cuda.cudnn_cells():
            for change, right in zip(changes(replace(graph, precision="bf16")), exact, strict=True):
                self.assertLess((change - right).norm(), 0.05 * right.norm())

    def test_say_when_cudnn_is_not_taken(self) -> None:
        with patch.object(cuda_cells, "applies", lambda _: True):
            notes = load(replace(GRAPHS["lstm"], precision="bf16")).summary()["notes"]
        self.assertIn("PyTorch runs the bf16 recurrent cells without cuDNN", notes)


class Memory(unittest.TestCase):
    def test_leaves_out_what_only_the_first_step_takes(self) -> None:
        allocations: list[int] = []
        sizes = [1000, 10]  # of the first loss and of the second
        loss = SoftmaxLoss.compute

        def autotuned(*arguments: Any) -> Any:
            allocations.append(sizes.pop(0))
            return loss(*arguments)

        allocator = patch.multiple(
            torch.cpu,
            max_memory_allocated=lambda: max(allocations),
            reset_peak_memory_stats=allocations.clear,
            create=True,
        )
        with allocator, patch.object(SoftmaxLoss, "compute", autotuned):
            self.assertEqual(load(GRAPHS["fc"]).summary()["memory_bytes"], 10)


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.backends.mkldnn.enabled = False  # oneDNN's LSTM depends on the grad mode, which a replay lacks
    unittest.main(argv=sys.argv[:1])
