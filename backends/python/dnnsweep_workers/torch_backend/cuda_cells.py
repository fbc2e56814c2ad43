"""Recurrent cells on a CUDA device, in the case's precision and on the flat weights that cuDNN reads.

torch.nn's modules cannot do this. Autocast runs their cuDNN call in fp16 whatever type it was given, and
flatten_parameters() ignores bf16 weights, which cuDNN's call then copies in every step.
"""

import warnings
from typing import Any

import torch
from torch import Tensor

from ..ops import Recurrent, TensorId

_FUNCTIONS = {"rnn": torch.rnn_tanh, "lstm": torch.lstm, "gru": torch.gru}
_CUDNN_MODES = {"rnn": 1, "lstm": 2, "gru": 3}  # cudnnRNNMode_t
_WEIGHTS_PER_LAYER = 4


def applies(device: torch.device) -> bool:
    return bool(device.type == "cuda")


def _run(cell: str, x: Tensor, zeros: Tensor, weights: list[Tensor], training: bool) -> Tensor:
    """The call that a module makes: with biases, and with no dropout, second direction or batch_first."""
    state = (zeros, zeros) if cell == "lstm" else zeros
    return _FUNCTIONS[cell](x, state, weights, True, len(zeros), 0.0, training, False, False)[0]


def _takes_cudnn(cell: str, layer: list[Tensor]) -> bool:
    """Runs one position of one layer, as the choice depends on the versions of PyTorch and of cuDNN."""
    x = layer[0].new_zeros(1, 1, layer[0].shape[1])
    with torch.enable_grad(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous chunk")
        y = _run(cell, x, x, [each.detach().requires_grad_() for each in layer], training=True)
    return bool(y.grad_fn.name().startswith("CudnnRnn"))


def _flatten(cell: str, weights: list[Tensor]) -> None:
    """Moves the weights into one buffer in cuDNN's layout. They stay the same Python objects."""
    width, layers = weights[0].shape[1], len(weights) // _WEIGHTS_PER_LAYER
    with torch.no_grad():
        torch._cudnn_rnn_flatten_weight(
            weights, _WEIGHTS_PER_LAYER, width, _CUDNN_MODES[cell], width, 0, layers, False, False
        )


class _RoundInto(torch.autograd.Function):  # type: ignore[misc]
    """Rounds fp32 weights into their 16-bit copies, and widens the gradients, with one call for each."""

    @staticmethod
    def forward(_: Any, copies: list[Tensor], *weights: Tensor) -> tuple[Tensor, ...]:
        torch._foreach_copy_(copies, weights)
        return tuple(each.detach() for each in copies)

    @staticmethod
    def backward(_: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        wide = [torch.empty_like(each, dtype=torch.float32) for each in gradients]
        torch._foreach_copy_(wide, gradients)
        return None, *wide


class CudaCells:
    def __init__(
        self, op: Recurrent, batch: int, dtype: torch.dtype, training: bool, values: dict[TensorId, Tensor]
    ) -> None:
        self._cell = op.cell
        self._training = training
        self._weights = [values[each] for layer in op.layers() for each in layer]
        first = self._weights[0]
        self._copies = [] if first.dtype == dtype else [each.detach().to(dtype) for each in self._weights]
        self._zeros = first.new_zeros(len(op.input_weights), batch, first.shape[1], dtype=dtype)
        operands = self._copies or self._weights
        self.on_cudnn = _takes_cudnn(op.cell, operands[:_WEIGHTS_PER_LAYER])
        if self.on_cudnn:
            _flatten(op.cell, operands)

    def __call__(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            weights = list(_RoundInto.apply(self._copies, *self._weights)) if self._copies else self._weights
            return _run(self._cell, x.to(self._zeros.dtype), self._zeros, weights, self._training)
