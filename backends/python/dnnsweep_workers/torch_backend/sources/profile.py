"""Time by PyTorch's op, for a step that has no nodes."""

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ..profile import Stopwatch


class OpTimer(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, watch: Stopwatch) -> None:
        super().__init__()
        self._watch = watch

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        direction = "forward" if torch._C._current_graph_task_id() == -1 else "backward"
        self._watch.mark(None, direction, op.overloadpacket.__name__)
        result = op(*args, **(kwargs or {}))
        self._watch.stop()
        return result
