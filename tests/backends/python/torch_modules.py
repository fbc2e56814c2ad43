"""The model `module` in the PyTorch worker."""

import math
import tempfile
import unittest
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import mock_cuda
import numpy as np
import torch
import torch.nn.functional as F
from source_cases import assert_close, example, fingerprint, fingerprint_of, load, module
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from dnnsweep_workers.errors import ModelError, UnsupportedError
from dnnsweep_workers.graph import Graph
from dnnsweep_workers.seeded import seeded_bits
from dnnsweep_workers.torch_backend.sources import loading, seeding, work

MLP = "nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Linear(16, 5))"
ATTENTION = "nn.TransformerEncoderLayer(8, 2, 16, {}, batch_first=True)"
SEQUENCE = "torch.randn(batch, 6, 8)"
CPU = torch.device("cpu")


class Seeding(unittest.TestCase):
    def test_values_are_the_suites_own(self) -> None:
        count, seed = 200_000, 2**63 - 1
        found = seeding.fill_integers(torch.empty(count, dtype=torch.int64), seed, 5, 0, 1 << 24)
        self.assertEqual(found.tolist(), seeded_bits(seed, 5, np.arange(count, dtype=np.uint64)).tolist())

    def test_draws_keep_their_distributions_in_any_type(self) -> None:
        def draw(dtype: torch.dtype) -> list[torch.Tensor]:
            with seeding.seeded_draws(1):
                return [
                    torch.randn(50_000, dtype=dtype),
                    torch.empty(50_000, dtype=dtype).uniform_(1, 3),
                    torch.nn.init.trunc_normal_(torch.empty(50_000, dtype=dtype), 0, 0.5, -0.5, 0.5),
                    torch.randint(2, 5, (50_000,), dtype=dtype),
                    torch.empty(50_000, dtype=dtype).bernoulli_(0.2),
                ]

        moments = [(0, 1), (2, 3**-0.5), (0, 0.27), (3, (2 / 3) ** 0.5), (0.2, 0.4)]
        for wide, narrow, expected in zip(draw(torch.float32), draw(torch.bfloat16), moments, strict=True):
            assert_close([float(wide.mean()), float(wide.std())], list(map(float, expected)), 0.02)
            self.assertTrue(torch.equal(wide.bfloat16(), narrow))

    def test_only_the_seed_decides_the_fingerprint(self) -> None:
        dropping = f"nn.Sequential({ATTENTION.format(0.5)}, nn.Dropout(0.5))"
        noisy = "Lambda(lambda m, x: m[0](x + torch.randn_like(x))[0], nn.LSTM(8, 4, 2, dropout=0.5))"
        checkpoint = "__import__('torch.utils.checkpoint').utils.checkpoint.checkpoint"
        recomputed = f"Lambda(lambda m, x: {checkpoint}(m[0], x, use_reentrant=False), {dropping})"
        for body in dropping, noisy, recomputed:
            source = module(body, SEQUENCE)
            expected = fingerprint_of(source)
            # Another device's generator gives other numbers for the same seed.
            with patch("torch.manual_seed", lambda _: torch.default_generator.seed()):
                self.assertEqual(fingerprint_of(source), expected)
            self.assertNotEqual(fingerprint_of(source, seed=1), expected)

    def test_timed_steps_have_the_dropout(self) -> None:
        model = load(module(ATTENTION.format(0.5), SEQUENCE), learning_rate=1e-30)
        self.assertIn("random numbers", str(model.summary()["notes"]))
        first = fingerprint(model, True)
        assert_close(first, fingerprint_of(module(ATTENTION.format(0.0), SEQUENCE), learning_rate=1e-30))
        model.run(1)
        self.assertNotAlmostEqual(model.loss().value, first[0], 3)


class Steps(unittest.TestCase):
    def test_training_is_a_plain_loop(self) -> None:
        optimizers: dict[str, Callable[[object], torch.optim.Optimizer]] = {
            "sgd": lambda weights: torch.optim.SGD(weights, 0.1),
            "momentum": lambda weights: torch.optim.SGD(weights, 0.1, 0.9),
            "adam": lambda weights: torch.optim.Adam(weights, 0.1),
        }
        labels = seeding.fill_integers(torch.empty(4, dtype=torch.int64), 42, 1, 0, 5)
        source = module(MLP.replace("16), nn.B", "16, False), nn.B"))
        for name, make in optimizers.items():
            network = work.build(source, Graph([], []), CPU)
            optimizer, losses, norms = make(network.module.parameters()), [], []
            for _ in range(3):
                optimizer.zero_grad()
                loss = F.cross_entropy(network.call(), labels)
                loss.backward()
                losses.append(loss.item())
                norms.append(math.hypot(*(each.grad.norm() for each in network.module.parameters())))
                optimizer.step()
            found = fingerprint_of(source, optimizer=name, learning_rate=0.1)
            assert_close(found[:3], [losses[0], norms[0], losses[2]])

    def test_unused_weights_and_sparse_gradients(self) -> None:
        unused = module("Lambda(lambda m, x: m[0](x), nn.Linear(8, 5), nn.Linear(8, 5))")
        for optimizer in "sgd", "momentum", "rmsprop", "adam":
            loss, _, after, *_ = fingerprint_of(unused, optimizer=optimizer)
            self.assertLess(after, loss)
        bags = [
            module(f"nn.EmbeddingBag(9, 5, sparse={s})", "torch.randint(9, (batch, 3))")
            for s in (False, True)
        ]
        assert_close(fingerprint_of(bags[1], optimizer="sgd"), fingerprint_of(bags[0], optimizer="sgd"))
        self.assertRaisesRegex(UnsupportedError, "set optimizer to sgd", load, bags[1])

    def test_each_output_has_its_loss(self) -> None:
        source = module(
            "Lambda(lambda m, x: {'a': x * 0, 'b': x.view(4, 2, 2, 2) * 0, 'c': x.sum() * 0 + 7})"
        )
        target = seeding.fill_uniform(torch.empty(32), 42, 1 + (1 << 33), -0.5, 0.5)
        expected = math.log(8) + float(target.square().mean()) + 7
        self.assertAlmostEqual(fingerprint_of(source, mode="infer")[0], expected, 5)

    def test_sixteen_bits_are_near_fp32(self) -> None:
        own_floats = module("Lambda(lambda m, x: m[0](x + torch.ones(8)), nn.Linear(8, 5))")
        for source in module(MLP), own_floats:
            for mode, precision in ("train", "bf16"), ("train", "fp16"), ("infer", "bf16"):
                found = fingerprint_of(source, mode=mode, precision=precision)
                assert_close(found, fingerprint_of(source, mode=mode), 0.05)
                self.assertNotEqual(found, fingerprint_of(source, mode=mode))
        self.assertIn("autocast", str(load(own_floats, mode="infer", precision="bf16").summary()["notes"]))

    def test_the_examples_learn(self) -> None:
        for source in (
            example("vit", width=64, depth=1),
            example("unet", width=8),
            example("recommender", rows=9),
        ):
            self.assertLessEqual(len(source.text.splitlines()), 15)
            model = load(source)
            loss, _, after, *_ = fingerprint(model, True)
            self.assertLess(after, loss)
            self.assertEqual(model.summary()["notes"], [])
            counted = loading.count(source, Graph([], []), None)
            self.assertEqual(model.summary()["step_flops"], counted["step_flops"] or "counted")

    def test_a_lazy_module_has_seeded_weights(self) -> None:
        model = load(module("nn.LazyLinear(5)"))
        self.assertEqual(model.summary()["params"], 45)
        self.assertEqual(fingerprint(model, True), fingerprint_of(module("nn.LazyLinear(5)")))

    def test_each_file_imports_its_own_neighbours(self) -> None:
        for width in 3, 5:
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "parts").mkdir()
                Path(folder, "parts", "sizes.py").write_text(f"WIDTH = {width}")
                source = module("nn.Linear(8, __import__('parts.sizes').sizes.WIDTH)")
                summary = load(replace(source, path=f"{folder}/mine.py")).summary()
                self.assertEqual(summary["params"], 9 * width)

    def test_a_file_cannot_change_the_threads(self) -> None:
        threads = torch.get_num_threads()
        load(module(f"torch.set_num_threads({threads + 1}) or nn.Linear(8, 5)"))
        self.assertEqual(torch.get_num_threads(), threads)


class Counts(unittest.TestCase):
    def test_fused_attention_counts_as_pytorch_counts_the_unfused(self) -> None:
        layer = ATTENTION.format(0.0)
        network = work.build(module(layer, SEQUENCE), Graph([], []), CPU)
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            network.forward()[0].sum().backward()
        reads_values = (
            f"Lambda(lambda m, x: m[0](x * x.max().item()), {layer})"  # so it is counted on the CPU
        )
        for body in layer, reads_values:
            summary = load(module(body, SEQUENCE)).summary()
            self.assertEqual((summary["params"], summary["step_flops"]), (600, counter.get_total_flops()))
        inferring = [load(module(each, SEQUENCE), mode="infer").summary() for each in (layer, reads_values)]
        self.assertEqual([each["step_flops"] for each in inferring], [2 * 24 * (512 + 96)] * 2)

    def test_what_cannot_be_counted_is_absent(self) -> None:
        self.assertIsNone(load(module("nn.LayerNorm(8)")).summary()["step_flops"])
        fused = "Lambda(lambda m, x: m[1](m[0](x * x.max().item())[0]), nn.LSTM(8, 4), nn.Linear(4, 4))"
        self.assertIsNone(load(module(fused, SEQUENCE)).summary()["step_flops"])

    def test_counting_allocates_nothing_unless_the_function_reads_values(self) -> None:
        huge = module("nn.Linear(10**6, 10**6, False)", "torch.randn(batch, 10**6)")
        self.assertEqual(loading.count(huge, Graph([], []), None)["params"], 10**12)
        self.assertRaises(MemoryError, loading.load, huge, Graph([], []), CPU, False, 10**9)
        reading = module("nn.Linear(8, int(torch.tensor(5).item()))")
        self.assertEqual(loading.count(reading, Graph([], []), None)["params"], 45)


class Errors(unittest.TestCase):
    def test_they_name_the_users_line(self) -> None:
        good = module("nn.Linear(8, 5)")
        for source, message in [
            (module("Lambda(lambda m, x: 1 / 0)"), "7: ZeroDivisionError"),
            (module("nn.Linear(9, 5)"), "6: RuntimeError: mat1 and mat2"),
            (module("__import__('sys').exit(3)"), "7: SystemExit: 3"),
            (module("nn.Linear(8,, 5)"), "7: SyntaxError"),
            (module("3"), "6: make must return a torch.nn.Module and a tuple of inputs, not int, tuple"),
            (module("Lambda(lambda m, x: x.argmax())"), "6: the module returned no floating-point tensor"),
            (module("nn.ReLU()"), "6: the module has no parameter to train"),
            (replace(good, args='{"depth": 1}'), "6: TypeError: .* keyword argument 'depth'"),
            (replace(good, function="build"), "1: it has no function called build"),
        ]:
            self.assertRaisesRegex(ModelError, f"^/models/mine.py:{message}", load, source)

    def test_quantising_is_unsupported(self) -> None:
        self.assertRaises(UnsupportedError, load, module(MLP), mode="infer", quantised="int8")


class CudaGraphs(unittest.TestCase):
    def test_a_replay_computes_the_eager_step(self) -> None:
        for settings in {"optimizer": "rmsprop"}, {"optimizer": "momentum"}, {"mode": "infer"}:
            with mock_cuda.graphs() as runtime:
                found = fingerprint_of(module(MLP), True, **settings)
            self.assertGreater(runtime.replays, 0)
            assert_close(found, fingerprint_of(module(MLP), False, **settings))

    def test_a_module_that_cannot_be_captured_runs_and_says_so(self) -> None:
        source = module(f"Lambda(lambda m, x: m[0](x * x.max().item()), {MLP})")
        with mock_cuda.graphs() as runtime:
            model = load(source, True)
            assert_close(fingerprint(model, True), fingerprint_of(source))
        self.assertIn(f"no CUDA graph: {mock_cuda.REFUSAL}", model.summary()["notes"])
        self.assertEqual(runtime.replays, 0)


if __name__ == "__main__":
    unittest.main()
