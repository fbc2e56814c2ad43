"""A step's FLOPs by PyTorch's own formulas, the same whichever kernels a device takes."""

import math
import re
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode

# Ops with matmuls inside, whose work is unknown unless there is a formula.
_OPAQUE = re.compile(r"rnn|lstm|gru|attention|transformer|linear$|(?<!ga)mm(_|$)|conv(?!ert)|matmul")
_ROUTING = ("topk", "nonzero", "masked_select")


def _attention(query: Tensor, key: Tensor, value: Tensor, *_: object) -> int:
    """As PyTorch counts the two matmuls of unfused attention, with the masked scores too."""
    return int(2 * math.prod(query.shape[:-1]) * key.shape[-2] * (query.shape[-1] + value.shape[-1]))


def _grouped(a: Tensor, b: Tensor, *_: object) -> int:
    """An operand with two axes is divided among the groups."""
    return int(2 * (a.numel() if b.dim() == 3 else math.prod(a.shape[-2:])) * b.shape[-1])


def _missing_formula(name: str) -> Callable[..., int] | None:
    """PyTorch's counter leaves out the CPU's fused attention and these matmuls. For other fused attention
    it counts a recomputation, which the unfused one lacks."""
    if name.startswith("_scaled_dot_product"):
        return (lambda _, *rest: 2 * _attention(*rest)) if name.endswith("backward") else _attention
    formulas: dict[str, Callable[..., int]] = {
        "_grouped_mm": _grouped,
        "grouped_mm_fallback": _grouped,
        "mv": lambda matrix, _: 2 * matrix.numel(),
        "dot": lambda vector, _: 2 * vector.numel(),
        "addmv": lambda _, matrix, __: 2 * matrix.numel(),
    }
    return formulas.get(name)


def _grouped_on_meta(a: Tensor, b: Tensor, offsets: Tensor | None = None, *_: object) -> Tensor:
    """PyTorch's own rule for this shape takes only bf16."""
    groups = [] if a.dim() != b.dim() else [len(a if offsets is None else offsets)]
    return a.new_empty(*groups, a.shape[-2], b.shape[-1])


def _signature(value: object) -> object:
    if isinstance(value, Tensor):
        return value.shape, value.stride(), value.dtype, value.is_meta
    return tuple(map(_signature, value)) if isinstance(value, list | tuple) else (type(value), value)


class MetaShapes(TorchDispatchMode):  # type: ignore[misc]
    """Remembers the shape of each op's result on the meta device, where most shape rules are slow Python."""

    def __init__(self) -> None:
        super().__init__()
        self._results: dict[object, tuple[torch.Size, tuple[int, ...], torch.dtype]] = {}

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if op.overloadpacket.__name__ == "_grouped_mm":
            return _grouped_on_meta(*args)
        if op.is_view or op._schema.is_mutable:
            return op(*args, **kwargs)
        key = op, _signature(args), _signature(list(kwargs.items()))
        if known := self._results.get(key):
            return torch.empty_strided(known[0], known[1], dtype=known[2], device="meta")
        result = op(*args, **kwargs)
        if isinstance(result, Tensor) and result.is_meta and result.layout == torch.strided:
            self._results[key] = result.shape, result.stride(), result.dtype
        return result


class FlopCounter(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self._formulas = FlopCounterMode(display=False).flop_registry
        self._flops = 0
        self._complete = True
        self.ops: set[str] = set()

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = op(*args, **kwargs)
        name = op.overloadpacket.__name__
        self.ops.add(name)
        if formula := _missing_formula(name):
            self._flops += formula(*args)
        elif op.overloadpacket in self._formulas:
            self._flops += self._formulas[op.overloadpacket](*args, **kwargs, out_val=result)
        elif op.namespace not in ("aten", "prim", "prims", "profiler") or _OPAQUE.search(name):
            self._complete = False
        return result

    @property
    def flops(self) -> int | None:
        return self._flops if self._complete and 0 < self._flops < 2**63 else None

    @property
    def saw_routing(self) -> bool:
        return not self.ops.isdisjoint(_ROUTING)
