"""The model `hf` in the PyTorch worker."""

import unittest

import mock_cuda
import torch
from source_cases import CAUSAL, OTHERS, assert_close, fingerprint, fingerprint_of, hf, load

from dnnsweep_workers.errors import ModelError, UnsupportedError
from dnnsweep_workers.graph import Graph
from dnnsweep_workers.torch_backend.sources import loading, work


class Steps(unittest.TestCase):
    def test_every_decode_step_gives_the_last_position_of_prefill(self) -> None:
        for name in CAUSAL:
            with self.subTest(name):
                expected = fingerprint_of(hf(name), mode="prefill")
                model = load(hf(name), mode="decode")
                for _ in range(3):
                    assert_close(fingerprint(model, False), expected)
        single = hf("llama", length=1)
        assert_close(fingerprint_of(single, mode="decode"), fingerprint_of(single, mode="infer"))

    def test_a_cuda_graph_replays_the_same_position(self) -> None:
        for name in "llama", "mamba":
            with mock_cuda.graphs() as runtime:
                model = load(hf(name), True, mode="decode")
                model.run(2)
                assert_close(fingerprint(model, False), fingerprint_of(hf(name), mode="prefill"))
            self.assertEqual(runtime.replays, 3)

    def test_all_kinds_learn_and_infer_repeatably(self) -> None:
        for name in CAUSAL | OTHERS:
            with self.subTest(name):
                found = fingerprint_of(hf(name))
                self.assertLess(found[2], found[0])
                self.assertEqual(fingerprint_of(hf(name)), found)
                wide, narrow = (fingerprint_of(hf(name), mode="infer", precision=p) for p in ("fp32", "bf16"))
                assert_close(narrow[:1], wide[:1], 0.05)

    def test_weights_and_buffers_are_those_of_the_librarys_constructor(self) -> None:
        for name in CAUSAL | OTHERS:
            ours = work.build(hf(name), Graph([], []), torch.device("cpu")).module
            theirs = type(ours)(ours.config)
            for (key, buffer), expected in zip(ours.named_buffers(), theirs.buffers(), strict=True):
                torch.testing.assert_close(buffer, expected, msg=f"{name} {key}")
            for (key, weight), expected in zip(ours.named_parameters(), theirs.parameters(), strict=True):
                ratio = (weight.norm() + 1e-6) / (expected.norm() + 1e-6)
                self.assertTrue(0.5 < ratio < 2 or weight.numel() < 64, f"{name} {key}")


class Counts(unittest.TestCase):
    def test_a_llama_has_the_matmuls_of_its_shape(self) -> None:
        layer, head = 32 * (32 + 16 + 16 + 32) + 3 * 32 * 48, 32 * 50
        for layers in 1, 2:
            summary = load(hf("llama", layers=layers), mode="decode").summary()
            self.assertEqual(summary["params"], layers * (layer + 64) + head + 32)
            rotary = 2 * 4  # the angles of one position are a matmul too
            self.assertEqual(summary["step_flops"], 2 * 3 * (layers * (layer + 2 * 32 * 7) + head) + rotary)

    def test_layers_shorten_an_encoder_and_its_decoder(self) -> None:
        def params(name: str, keys: tuple[str, str], depth: int, layers: int = 0) -> object:
            source = hf(name, dict.fromkeys(keys, depth) | {"num_hidden_layers": depth}, layers=layers)
            return loading.count(source, Graph([], [], mode="infer"), None)["params"]

        for each in (
            ("t5", ("num_layers", "num_decoder_layers")),
            ("bart", ("encoder_layers", "decoder_layers")),
        ):
            self.assertEqual(params(*each, 3, layers=1), params(*each, 1))

    def test_gpt_oss_20b_is_counted_without_its_weights(self) -> None:
        shape = {
            "hidden_size": 2880,
            "intermediate_size": 2880,
            "num_hidden_layers": 24,
            "vocab_size": 201088,
        }
        heads = {"num_attention_heads": 64, "num_key_value_heads": 8, "head_dim": 64, "num_local_experts": 32}
        source = hf("gpt_oss", shape | heads | {"quantization_config": {"quant_method": "mxfp4"}})
        counted = loading.count(source, Graph([], [], mode="decode", precision="bf16"), None)
        self.assertEqual(counted["params"], 20_914_757_184)
        self.assertAlmostEqual(counted["memory_bytes"] / counted["params"], 2, 2)

    def test_only_routing_depends_on_the_data(self) -> None:
        for name in "gpt_oss", "llama":
            notes = str(load(hf(name), mode="infer").summary()["notes"])
            self.assertEqual("its work depends on the data" in notes, name == "gpt_oss")


class Refusals(unittest.TestCase):
    def test_what_a_file_names_is_not_run(self) -> None:
        named = {
            "auto_map": {"AutoConfig": "mine.Config", "AutoModelForCausalLM": "mine.Model"},
            "attn_implementation": "mine/kernel",
            "_attn_implementation": "mine/kernel",
            "architectures": ["pipeline", "Trainer"],
        }
        self.assertEqual(fingerprint_of(hf("llama", named)), fingerprint_of(hf("llama")))
        self.assertRaisesRegex(ModelError, "has no model_type 'mine'", load, hf("mine", named))

    def test_messages_name_the_file_and_the_cause(self) -> None:
        for source, cause in [
            (hf("llama", layers=3), "layers is 3, but the model has only 2"),
            (hf("llama", length=0), "needs `length`"),
            (hf("llama", image=8), "leave out `image`"),
            (hf("vit", length=8), "leave out `length`"),
            (hf("gpt2", length=17), "only 16 positions"),
            (hf("resnet", layers=1), "leave out `layers`"),
            (hf("llama", {"hidden_size": "wide"}), "hidden_size"),
        ]:
            self.assertRaisesRegex(ModelError, f"^/models/config.json: .*{cause}", load, source)
        self.assertRaisesRegex(UnsupportedError, "only train and infer", load, hf("bert"), mode="decode")


if __name__ == "__main__":
    unittest.main()
