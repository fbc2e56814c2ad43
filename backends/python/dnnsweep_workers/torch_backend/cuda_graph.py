"""A whole step as one CUDA graph."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import torch

from .kernels import Values

# PyTorch's allocators may still point to a graph whose capture CUDA invalidated, so it is never destroyed.
_INVALIDATED: list[torch.cuda.CUDAGraph] = []


class CaptureError(Exception):
    """The step cannot be captured. It can still be launched call by call."""


class CapturedStep(NamedTuple):
    graph: torch.cuda.CUDAGraph
    results: Values  # each replay writes them


def applies(device: torch.device) -> bool:
    return bool(device.type == "cuda")


def leave_default_stream() -> None:
    """The default stream cannot be captured, and autograd and cuBLAS keep state for the warm-up's stream."""
    if torch.cuda.current_stream() == torch.cuda.default_stream():
        torch.cuda.set_stream(torch.cuda.Stream())


def _end_capture(graph: torch.cuda.CUDAGraph, pool: tuple[int, int]) -> None:
    """If CUDA invalidated the capture, PyTorch leaves its allocator and its generator in capture mode."""
    try:
        graph.capture_end()
    except RuntimeError:
        _INVALIDATED.append(graph)
        device = torch.cuda.current_device()
        # The second is its name before PyTorch 2.8.
        end_allocating = (
            getattr(torch._C, "_cuda_endAllocateToPool", None)
            or torch._C._cuda_endAllocateCurrentStreamToPool
        )
        with suppress(RuntimeError):  # PyTorch has left the pool itself
            end_allocating(device, pool)
            torch._C._cuda_releasePool(device, pool)
        generator = torch.cuda.default_generators[device]
        generator.graphsafe_set_state(generator.clone_state())
        raise


def capture(step: Callable[[], Values]) -> CapturedStep:
    """Records a step that has already run on this stream. The device computes nothing."""
    torch.cuda.synchronize()
    torch.cuda.empty_cache()  # the graph allocates from a pool of its own
    graph, pool = torch.cuda.CUDAGraph(), torch.cuda.graph_pool_handle()
    graph.capture_begin(pool=pool, capture_error_mode="thread_local")
    try:
        try:
            results = step()
        except Exception:
            with suppress(RuntimeError):  # the step's error names the cause, and this one does not
                _end_capture(graph, pool)
            raise
        _end_capture(graph, pool)
    except RuntimeError as error:
        raise CaptureError(str(error).strip().partition("\n")[0]) from None
    return CapturedStep(graph, results)
