"""Mocks of torch.cuda's graphs and of cuDNN's recurrent calls, for tensors on the CPU."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import Mock, patch

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from dnnsweep_workers.torch_backend import cuda_cells, cuda_graph

REFUSAL = "CUDA error: operation not permitted when stream is capturing"


def _tensors(tree: object) -> list[Tensor]:
    return [each for each in tree_leaves(tree) if isinstance(each, Tensor)]


def _address(tensor: Tensor) -> int:
    return int(tensor.untyped_storage().data_ptr())


class Runtime:
    """What PyTorch keeps for a device. As there, an invalidated capture is not cleaned up."""

    def __init__(self) -> None:
        self.refused_op = ""
        self.stream = "default"
        self.open_pools: set[object] = set()
        self.generator_capturing = False
        self.live_graphs = 0
        self.replays = 0

    def empty_cache(self) -> None:
        assert not self.open_pools, "a capture is under way"


class Graph(TorchDispatchMode):  # type: ignore[misc]
    """Records ATen calls with their tensors and scalars, and replays them on the same memory.

    A capture leaves the tensors from before it unchanged, and the new ones full of NaN.
    """

    def __init__(self, runtime: Runtime) -> None:
        super().__init__()
        self._runtime = runtime
        self._calls: list[tuple[Any, Any, Any, list[Tensor]]] = []
        self._before: dict[int, tuple[torch.UntypedStorage, torch.UntypedStorage | None]] = {}
        self._invalid = False
        self._capturing = ExitStack()
        runtime.live_graphs += 1

    def __del__(self) -> None:
        self._runtime.live_graphs -= 1

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op.overloadpacket.__name__ in ("_local_scalar_dense", self._runtime.refused_op):
            self._invalid = True
            raise RuntimeError(f"{REFUSAL}\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1")
        kwargs = kwargs or {}
        for each in _tensors((args, kwargs)):
            if _address(each) not in self._before:
                self._before[_address(each)] = each.untyped_storage(), each.untyped_storage().clone()
        result = op(*args, **kwargs)
        new = [each for each in _tensors(result) if _address(each) not in self._before]
        self._before |= {_address(each): (each.untyped_storage(), None) for each in new}
        if op.namespace == "aten" and torch.Tag.inplace_view not in op.tags:
            self._calls.append((op, *tree_map_only(Tensor, Tensor.detach, (args, kwargs, _tensors(result)))))
        return result

    def capture_begin(self, pool: object, capture_error_mode: str) -> None:
        assert self._runtime.stream != "default", "CUDA graphs must be captured on a non-default stream"
        self._pool = pool
        self._runtime.open_pools.add(pool)
        self._runtime.generator_capturing = True
        # With these, torch.optim refuses an optimizer that is not capturable.
        for name in "backends.cuda.is_built", "cuda.is_available", "cuda.is_current_stream_capturing":
            self._capturing.enter_context(patch(f"torch.{name}", lambda: True))
        self._capturing.enter_context(self)

    def capture_end(self) -> None:
        self._capturing.close()
        for storage, old in self._before.values():
            storage.fill_(0xFF) if old is None else storage.copy_(old)
        if self._invalid:
            raise RuntimeError("CUDA error: operation failed due to a previous error during capture")
        self._runtime.open_pools.remove(self._pool)
        self._runtime.generator_capturing = False

    def replay(self) -> None:
        self._runtime.replays += 1
        for op, args, kwargs, outputs in self._calls:
            for output, value in zip(outputs, _tensors(op(*args, **kwargs)), strict=True):
                if _address(output) != _address(value):
                    output.copy_(value)


@contextmanager
def graphs(end_allocating: str = "_cuda_endAllocateToPool") -> Iterator[Runtime]:
    """Makes `torch-compile` capture its step, and compile nothing. The argument is a name in torch._C."""
    runtime = Runtime()
    generator = Mock()
    generator.graphsafe_set_state = lambda _: setattr(runtime, "generator_capturing", False)
    with (
        patch.object(cuda_graph, "applies", lambda _: True),
        patch("torch.compile", lambda function, **_: function),
        patch("torch.cpu.empty_cache", runtime.empty_cache, create=True),
        patch.dict(vars(torch._C), _cuda_releasePool=Mock()) as native,
        patch.multiple(
            torch.cuda,
            CUDAGraph=lambda: Graph(runtime),
            Stream=lambda: "side",
            current_device=lambda: 0,
            current_stream=lambda: runtime.stream,
            default_generators=[generator],
            default_stream=lambda: "default",
            empty_cache=runtime.empty_cache,
            graph_pool_handle=object,
            set_stream=lambda stream: setattr(runtime, "stream", stream),
            synchronize=Mock(),
        ),
    ):
        native.pop("_cuda_endAllocateToPool", None)
        native[end_allocating] = lambda _, pool: runtime.open_pools.remove(pool)
        yield runtime


class CudnnRnn(torch.autograd.Function):  # type: ignore[misc]
    """Gives a result the name that cuDNN's has in autograd."""

    @staticmethod
    def forward(_: Any, y: Tensor) -> Tensor:
        return y.clone()

    @staticmethod
    def backward(_: Any, gradient: Tensor) -> Tensor:
        return gradient


@contextmanager
def cudnn_cells() -> Iterator[list[tuple[torch.dtype, bool]]]:
    """Yields the type of each recurrent call, and whether its weights were the flattened ones."""
    calls: list[tuple[torch.dtype, bool]] = []
    flat_addresses: list[int] = []

    def flatten(weights: list[Tensor], stride: int, inputs: int, mode: int, width: int, *rest: int) -> None:
        gates = {1: 1, 2: 4, 3: 3}[mode]
        layer = [(gates * width, inputs), (gates * width, width), (gates * width,), (gates * width,)]
        projection, layers, batch_first, bidirectional = rest
        assert (stride, projection, batch_first, bidirectional) == (4, 0, False, False)
        assert [each.shape for each in weights] == layer * layers
        buffer = torch.cat([each.flatten() for each in weights])
        for weight, part in zip(weights, buffer.split([each.numel() for each in weights]), strict=True):
            weight.set_(part.view_as(weight))
        flat_addresses[:] = [each.data_ptr() for each in weights]

    def through_cudnn(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(x: Tensor, state: object, weights: list[Tensor], *options: object) -> tuple[Tensor]:
            dtype = torch.float16 if torch.is_autocast_enabled("cpu") else x.dtype  # as on CUDA
            calls.append((dtype, [each.data_ptr() for each in weights] == flat_addresses))
            return (CudnnRnn.apply(function(x, state, weights, *options)[0]),)

        return call

    functions = {cell: through_cudnn(function) for cell, function in cuda_cells._FUNCTIONS.items()}
    with (
        patch.object(cuda_cells, "applies", lambda _: True),
        patch.dict(cuda_cells._FUNCTIONS, functions),
        patch("torch._cudnn_rnn_flatten_weight", flatten),
    ):
        yield calls
