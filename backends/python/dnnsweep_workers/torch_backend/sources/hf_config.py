"""A config.json as the classes of `transformers`. Only the library's code runs, and nothing is fetched."""

import json
import os
import sys
from importlib.util import find_spec
from typing import Any

from ...errors import ModelError, UnsupportedError
from ...source import Source

# These name code or kernels to download, or say how a checkpoint is stored or what a call returns.
_IGNORED = (
    "auto_map",
    "custom_pipelines",
    "quantization_config",
    "dtype",
    "torch_dtype",
    "gradient_checkpointing",
    "output_attentions",
    "output_hidden_states",
    "return_dict",
    "torchscript",
)
# For a file without `architectures`, in the order of preference.
_TASKS = ("MASKED_LM", "SEQ_TO_SEQ_CAUSAL_LM", "CAUSAL_LM", "IMAGE_TEXT_TO_TEXT", "IMAGE_CLASSIFICATION")


def import_library() -> Any:
    if not find_spec("transformers"):
        raise UnsupportedError(
            f"{sys.executable} has no transformers: install it there, or run scripts/setup.sh --frameworks "
            "and name its Python in DNNSWEEP_PYTHON"
        )
    os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", USE_HUB_KERNELS="0")
    import transformers

    if int(transformers.__version__.partition(".")[0]) < 5:
        raise UnsupportedError(f"transformers {transformers.__version__} is older than 5")
    transformers.logging.set_verbosity_error()
    return transformers


def _without_ignored(fields: dict[str, Any]) -> Any:
    if list(fields) == ["__float__"]:  # how the library writes an infinity
        return float(fields["__float__"])
    return {
        name: value
        for name, value in fields.items()
        if name not in _IGNORED and not name.startswith("_") and "_implementation" not in name
    }


def _named_class(library: Any, fields: dict[str, Any]) -> Any:
    """The first of `architectures` that the library has, or None."""
    names = fields.get("architectures")
    for name in names if isinstance(names, list) else []:
        found = getattr(library, name, None) if isinstance(name, str) and name[:1].isupper() else None
        if library.PreTrainedModel in getattr(found, "__mro__", ()) and getattr(found, "config_class", None):
            return found
    return None


def _class_for(library: Any, config: Any) -> Any:
    for task in _TASKS[1:] if getattr(config, "is_decoder", False) else _TASKS:
        if type(config) in (mapping := getattr(library, f"MODEL_FOR_{task}_MAPPING")):
            found = mapping[type(config)]
            return found[0] if isinstance(found, tuple) else found
    if type(config) not in library.MODEL_MAPPING:
        raise ModelError(f"transformers {library.__version__} has no model for '{config.model_type}'")
    return library.MODEL_MAPPING[type(config)]


def _shorten(config: Any, layers: int) -> None:
    """Lists with an entry for each layer are cut too."""
    depth = getattr(config, "num_hidden_layers", None)
    if not isinstance(depth, int) or hasattr(config, "depths"):
        raise ModelError(f"{config.model_type} has no single number of layers; leave out `layers`")
    if layers > depth:
        raise ModelError(f"layers is {layers}, but the model has only {depth}")
    for name, value in list(vars(config).items()):
        is_by_layer = "layer" in name or "pattern" in name or depth > 4  # a short list may be anything
        if isinstance(value, list) and len(value) == depth and is_by_layer:
            setattr(config, name, value[:layers])
    if config.num_hidden_layers != layers:  # some derive it from such a list
        config.num_hidden_layers = layers
    for name in "num_decoder_layers", "decoder_layers":  # beside an encoder
        if isinstance(getattr(config, name, None), int):
            setattr(config, name, min(layers, getattr(config, name)))


def read_config(source: Source) -> tuple[Any, Any]:
    """The model's class, and its config."""
    library = import_library()
    fields = json.loads(source.text, object_hook=_without_ignored)
    model_class, model_type = _named_class(library, fields), fields.pop("model_type")
    if model_class:
        config_class = model_class.config_class
    elif model_type in library.CONFIG_MAPPING:
        config_class = library.CONFIG_MAPPING[model_type]
    else:
        raise ModelError(
            f"transformers {library.__version__} has no model_type '{model_type}', and a file's own code "
            "is never run; try a later transformers, or wrap the model as a `module`"
        )
    config = config_class.from_dict(fields)
    model_class = model_class or _class_for(library, config)
    if source.layers:
        _shorten(config.get_text_config(), source.layers)
    return model_class, config
