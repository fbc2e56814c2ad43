"""The model `module`: a user's function, which returns a module and its inputs."""

import ast
import json
import linecache
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from types import ModuleType

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from ...errors import ModelError, UnsupportedError, message_of, status_of
from ...graph import Graph
from ...source import Source
from .network import Network, tensors_in
from .seeding import seed_generators, seeded_draws

_NAME = "dnnsweep_user_module"
_imports: list[tuple[str, set[str]]] = []  # the last file's folder, and the modules from before it


def _is_users(file: str, folder: str) -> bool:
    """A virtual environment, or this worker, may be in the user's folder too."""
    path = Path(file)
    others = Path(sys.prefix, "lib"), Path(sys.base_prefix, "lib"), Path(__file__).parents[3]
    installed = "site-packages" in path.parts or any(map(path.is_relative_to, others))
    return path.is_relative_to(folder) and not installed


def _line_of_function(source: Source) -> int:
    with suppress(SyntaxError, ValueError):
        for node in ast.parse(source.text).body:
            if getattr(node, "name", "") == source.function:
                return node.lineno
    return 1


def _place_of(error: BaseException, source: Source) -> str:
    """The innermost line of the user's. A module made only of PyTorch's own has none, so it is the `def`."""
    frames = [(each.filename, each.lineno) for each in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((error.filename, error.lineno))
    own = [(file, line) for file, line in frames if _is_users(file, str(Path(source.path).parent))]
    file, line = own[-1] if own else (source.path, _line_of_function(source))
    return f"{file}:{line}"


@contextmanager
def locating_errors(source: Source) -> Iterator[None]:
    """Puts the user's file and line before an error's message."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, UnsupportedError) or (
            isinstance(error, Exception) and status_of(error) == "out_of_memory"
        ):
            raise
        raise ModelError(f"{_place_of(error, source)}: {message_of(error)}") from error


def _forget_last_file() -> None:
    """Two files may import different neighbours of the same name, and those may hold tensors."""
    while _imports:
        folder, earlier = _imports.pop()
        new = set(sys.modules) - earlier
        neighbours = {name for name in new if "." not in name and _is_in(sys.modules[name], folder)}
        for name in new:
            if name.partition(".")[0] in neighbours:
                del sys.modules[name]
        with suppress(ValueError):
            sys.path.remove(folder)


def _is_in(module: object, folder: str) -> bool:
    """Whether it is a Python file or a package directly in the folder."""
    fields = getattr(module, "__dict__", {})
    places = fields.get("__path__") or filter(None, [fields.get("__file__")])
    return any(str(Path(each).parent) == folder and Path(each).suffix in ("", ".py") for each in places)


def _import(source: Source) -> ModuleType:
    """Runs the text that the id's digest is of, although the file may have changed since."""
    _forget_last_file()
    folder = str(Path(source.path).parent)
    _imports.append((folder, set(sys.modules)))
    sys.path.insert(0, folder)
    sys.argv = [source.path]
    linecache.cache[source.path] = len(source.text), None, source.text.splitlines(True), source.path
    module = sys.modules[_NAME] = ModuleType(_NAME)
    module.__file__ = source.path
    exec(compile(source.text, source.path, "exec", dont_inherit=True), vars(module))
    return module


@contextmanager
def _keeping_settings(tf32: bool) -> Iterator[None]:
    """The row states the threads and the precision, so a user's file must not change them."""
    threads, dtype = torch.get_num_threads(), torch.get_default_dtype()
    try:
        with torch.enable_grad():
            yield
    finally:
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        torch.set_default_dtype(dtype)
        torch.set_float32_matmul_precision("highest")
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = tf32


def _make(source: Source, graph: Graph, meta: bool) -> tuple[torch.nn.Module, tuple[object, ...]]:
    with _keeping_settings(graph.precision == "tf32"):
        seed_generators(graph.seed)
        function = getattr(_import(source), source.function, None)
        if not callable(function):
            raise ModelError(f"it has no function called {source.function}")
        with torch.device("meta") if meta else nullcontext(), seeded_draws(graph.seed):
            made = function(batch=source.batch, **json.loads(source.args))
    match made:
        case (torch.nn.Module() as module, tuple() | list() as inputs):
            return module, tuple(inputs)
        case (torch.nn.Module() as module, Tensor() as single):
            return module, (single,)
    kinds = ", ".join(type(each).__name__ for each in (made if isinstance(made, tuple) else [made]))
    raise ModelError(f"{source.function} must return a torch.nn.Module and a tuple of inputs, not {kinds}")


def build(source: Source, graph: Graph, device: torch.device, dtype: torch.dtype) -> Network:
    module, made = _make(source, graph, device.type == "meta")
    module.to(device).train(graph.training)
    module._apply(lambda each: each.to(dtype) if each.is_floating_point() else each)  # not the complex ones

    def place(tensor: Tensor) -> Tensor:
        return tensor.detach().to(device, dtype if tensor.is_floating_point() else None)

    inputs = tree_map_only(Tensor, place, made)
    return Network(module, lambda: module(*inputs), tensors_in(inputs))
