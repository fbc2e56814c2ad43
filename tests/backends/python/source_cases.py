"""Small sources, and loading them as the worker does."""

import json
from pathlib import Path
from typing import Any

import torch

from dnnsweep_workers.graph import Graph
from dnnsweep_workers.source import Source
from dnnsweep_workers.torch_backend.sources import loading
from dnnsweep_workers.torch_backend.sources.model import SourceModel

_DECODER = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "vocab_size": 50,
    "initializer_range": 0.2,
}
_ENCODER = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}

CAUSAL: dict[str, dict[str, Any]] = {
    "llama": _DECODER | {"tie_word_embeddings": True},
    "gpt_oss": _DECODER | {"num_local_experts": 4, "num_experts_per_tok": 2, "sliding_window": 4},
    "qwen3_5_text": _DECODER | {"layer_types": ["linear_attention", "full_attention"], "head_dim": 32},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2, "vocab_size": 50},
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 4, "vocab_size": 50, "n_positions": 16},
}
OTHERS: dict[str, dict[str, Any]] = {
    "bert": _ENCODER | {"vocab_size": 50},
    "t5": {"d_model": 32, "d_ff": 48, "d_kv": 8, "num_layers": 1, "num_heads": 4, "vocab_size": 50},
    "vit": _ENCODER | {"image_size": 16, "patch_size": 8, "architectures": ["ViTModel"]},
    "resnet": {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1], "num_labels": 5},
}


def hf(model_type: str, fields: dict[str, Any] | None = None, **keys: int) -> Source:
    config = {"model_type": model_type} | (CAUSAL | OTHERS).get(model_type, {}) | (fields or {})
    inputs = {"vit": {}, "resnet": {"image": 32}}.get(model_type, {"length": 7})
    return Source("hf", "/models/config.json", json.dumps(config), "", "{}", **{"batch": 3} | inputs | keys)


def module(body: str, inputs: str = "torch.randn(batch, 8)") -> Source:
    """`body` is an expression for the module. `Lambda(f, layers...)` calls f with itself and the inputs."""
    text = f"""import torch
from torch import nn
class Lambda(nn.Sequential):
    def __init__(self, f, *layers): super().__init__(*layers); self.f = f
    def forward(self, *inputs): return self.f(self, *inputs)
def make(batch):
    return {body}, ({inputs},)
"""
    return Source("module", "/models/mine.py", text, "make", batch=4)


def example(name: str, **args: int) -> Source:
    path = Path(__file__).parents[3] / "docs/examples" / f"{name}.py"
    return Source("module", str(path), path.read_text(), "make", json.dumps(args), batch=2)


def load(source: Source, compiled: bool = False, **settings: Any) -> SourceModel:
    return loading.load(source, Graph([], [], **settings), torch.device("cpu"), compiled, None)


def fingerprint(model: SourceModel, training: bool) -> list[float]:
    """The loss, then in training the norm and the third loss, then the checksum."""
    first = model.gradient_norm() if training else None
    model.run(1)
    loss = model.loss()
    if first is None:
        return [loss.value, *(loss.checksum or [])]
    model.run(2)
    return [loss.value, first.value, model.loss().value, *(first.checksum or [])]


def fingerprint_of(source: Source, compiled: bool = False, **settings: Any) -> list[float]:
    return fingerprint(load(source, compiled, **settings), settings.get("mode", "train") == "train")


def assert_close(found: list[float], expected: list[float], tolerance: float = 1e-4) -> None:
    torch.testing.assert_close(torch.tensor(found), torch.tensor(expected), rtol=tolerance, atol=tolerance)
