"""The model `hf`: a config.json's own architecture, with seeded weights and inputs."""

import inspect
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

from ...errors import ModelError, UnsupportedError, message_of, status_of
from ...graph import Graph
from ...source import Source
from .hf_cache import Bookmark, cached_tensors
from .hf_config import import_library, read_config
from .network import Network
from .seeding import INPUT_STREAM, fill_integers, fill_uniform, seeded_draws


@contextmanager
def locating_errors(source: Source) -> Iterator[None]:
    """Puts the file before an error's message."""
    try:
        yield
    except Exception as error:
        if status_of(error) != "failed":
            raise
        raise ModelError(f"{source.path}: {message_of(error)}") from error


def unpacked_sequences() -> AbstractContextManager[Any]:
    """The library looks for packed sequences in the positions, which have no values on the meta device."""
    return patch("transformers.masking_utils.find_packed_sequence_indices", lambda _: None, create=True)


def _instantiate(source: Source, seed: int, device: torch.device, dtype: torch.dtype) -> Any:
    """The weights are allocated once, where they are used, and the library's own initialisers fill them."""
    model_class, config = read_config(source)
    with torch.device("meta"):
        model = model_class._from_config(config, dtype=dtype)
    if device.type != "meta":
        model.to_empty(device=device)
        model.tie_weights()
        with torch.no_grad(), seeded_draws(seed):
            for tensor in *model.parameters(), *model.buffers():
                tensor.zero_()  # in case the library leaves one out
            model.initialize_weights()
    return model


def _tokens(model: Any, source: Source, seed: int, device: torch.device) -> Tensor:
    config = model.config.get_text_config()
    if not source.length:
        raise ModelError(f"{type(model).__name__} reads text, so the sweep needs `length`")
    for name, module in model.named_modules():
        is_table = name.endswith(("wpe", "position_embeddings", "embed_positions"))
        if is_table and isinstance(module, torch.nn.Embedding) and source.length > module.num_embeddings:
            raise ModelError(f"length is {source.length}, but it has only {module.num_embeddings} positions")
    tokens = torch.empty(source.batch, source.length, dtype=torch.int64, device=device)
    return fill_integers(tokens, seed, INPUT_STREAM, 0, config.vocab_size)


def _pixels(model: Any, source: Source, seed: int, device: torch.device) -> Tensor:
    config = getattr(model.config, "vision_config", model.config)
    size = source.image or getattr(config, "image_size", None) or 224
    sides = size if isinstance(size, list | tuple) else (size, size)
    pixels = torch.empty(source.batch, getattr(config, "num_channels", 3), *sides, device=device)
    return fill_uniform(pixels, seed, INPUT_STREAM, -0.5, 0.5)


def _result(output: Any) -> Any:
    """The logits; or, of a model without a head, its last hidden state; or else all that it returns."""
    return next((output[name] for name in ("logits", "last_hidden_state") if name in output), output)


class _Generation:
    """A step of `prefill`; or of `decode`, after an untimed prefill of the earlier positions."""

    def __init__(self, model: Any, tokens: Tensor, decode: bool, takes: set[str]) -> None:
        self._model = model
        self._cache_name = "cache_params" if "cache_params" in takes else "past_key_values"
        self._options = {"use_cache": True} | ({"logits_to_keep": 1} if "logits_to_keep" in takes else {})
        self._earlier = tokens[:, :-1] if decode and tokens.shape[1] > 1 else None
        self._tokens = tokens[:, -1:].clone() if decode else tokens
        self._past: Any = None
        self._written: Any = None
        self._bookmark = Bookmark(None)

    def _fill_cache(self) -> None:
        self._past = self._model(input_ids=self._earlier, **self._options).get(self._cache_name)
        if self._past is None:
            raise UnsupportedError(f"{type(self._model).__name__} returns no cache, so it cannot decode")
        self._bookmark = Bookmark(self._past)

    def rewind(self) -> None:
        if self._past is None and self._earlier is not None:
            self._fill_cache()
        self._written = None
        self._bookmark.rewind()

    def call(self) -> Tensor:
        output = self._model(input_ids=self._tokens, **{self._cache_name: self._past}, **self._options)
        self._written = output.get(self._cache_name)  # it outlives the step, so a compiler must compute it
        return output.logits[:, -1:]

    def cache(self) -> list[Tensor]:
        return [each for _, each in cached_tensors(self._written)]


def build(source: Source, graph: Graph, device: torch.device, dtype: torch.dtype) -> Network:
    model = _instantiate(source, graph.seed, device, dtype).train(graph.training)
    name, takes = type(model).__name__, set(inspect.signature(model.forward).parameters)
    encodes_too = model.config.is_encoder_decoder and "decoder_input_ids" in takes
    causal = model.can_generate() and not encodes_too
    inputs: dict[str, Any] = {}
    if model.main_input_name not in ("input_ids", "pixel_values"):
        raise UnsupportedError(f"{name} reads {model.main_input_name}; wrap it as a `module`")
    if "input_ids" in takes:
        inputs["input_ids"] = _tokens(model, source, graph.seed, device)
    if "pixel_values" in takes and not causal:
        inputs["pixel_values"] = _pixels(model, source, graph.seed, device).to(dtype)
    for key, given, reads in ("length", source.length, "input_ids"), ("image", source.image, "pixel_values"):
        if given and reads not in inputs:
            raise ModelError(f"{name} is given no {reads}, so leave out `{key}`")

    if graph.mode in ("prefill", "decode"):
        if not causal:
            raise UnsupportedError(f"{name} is not a causal language model, so it has only train and infer")
        step = _Generation(model, inputs["input_ids"], graph.mode == "decode", takes)
        network = Network(model, step.call, [inputs["input_ids"]], rewind=step.rewind, cache=step.cache)
    else:
        tensors = list(inputs.values())
        inputs |= {"decoder_input_ids": tensors[0]} if encodes_too else {}
        inputs |= {"use_cache": False} if model.can_generate() else {}
        returns = inspect.signature(model.forward).return_annotation
        network = Network(model, lambda: _result(model(**inputs)), tensors, "BaseModel" not in str(returns))
    network.notes.append(f"built by transformers {import_library().__version__}")
    if causal and "pixel_values" in takes:
        network.notes.append("the model is multimodal, and is given only text")
    if "quantization_config" in source.text:
        network.notes.append("the file's quantization_config is ignored")
    return network
