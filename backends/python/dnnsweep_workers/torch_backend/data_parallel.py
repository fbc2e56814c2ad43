"""Summing the gradients over the ranks with DistributedDataParallel."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import torch
import torch.distributed as dist
from torch import Tensor, nn

from ..placement import unpinned
from .kernels import Values

_BUCKET_VALUES = 25 * 2**20 // 4  # DistributedDataParallel's default


@cache
def _group(device: torch.device) -> dist.ProcessGroup | None:
    """The default group is Gloo's, which also serves a CPU's gradients."""
    return (
        None if device.type == "cpu" else dist.new_group(backend=dist.get_default_backend_for_device(device))
    )


class _Model(nn.Module):  # type: ignore[misc]
    def __init__(self, weights: list[Tensor]) -> None:
        super().__init__()
        self.weights = nn.ParameterList(weights)

    def forward(self, run: Callable[[], Values]) -> Values:
        return run()


class DataParallel:
    """It averages the gradients, so the caller multiplies its share of the loss by the number of ranks."""

    def __init__(self, weights: list[Tensor], device: torch.device) -> None:
        self._device = device
        self._size = sum(weight.numel() for weight in weights)
        self._buckets: tuple[Tensor, ...] = ()
        with unpinned():
            self._module = nn.parallel.DistributedDataParallel(
                _Model(weights), process_group=_group(device), gradient_as_bucket_view=True
            )

    def library(self) -> str:
        if self._device.type == "cuda":
            return "NCCL " + ".".join(map(str, torch.cuda.nccl.version()))
        return f"{str(dist.get_backend(_group(self._device))).title()} of PyTorch {torch.__version__}"

    def reducing(self, reduces: bool) -> AbstractContextManager[None]:
        """Surrounds a forward and a backward pass."""
        return nullcontext() if reduces else self._module.no_sync()

    def forward(self, run: Callable[[], Values]) -> Values:
        return dict(self._module(run))

    def reduce_alone(self) -> None:
        """The module reduces only in a backward pass, so this reduces buffers of its buckets' size."""
        self._buckets = self._buckets or torch.zeros(self._size, device=self._device).split(_BUCKET_VALUES)
        for work in [
            dist.all_reduce(each, group=_group(self._device), async_op=True) for each in self._buckets
        ]:
            work.wait()
