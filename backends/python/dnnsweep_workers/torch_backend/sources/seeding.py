"""PyTorch's random numbers, replaced with the suite's seeded ones, which are the same on every device."""

import math
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from ...seeded import stream_start

INPUT_STREAM, LABEL_STREAM, _FIRST_DRAW = 0, 1, 2


def _signed(word: int) -> int:
    return (word + 2**63) % 2**64 - 2**63


def _bits(first: int, count: int, device: torch.device) -> Tensor:
    """As seeded.seeded_bits. PyTorch has only signed 64-bit arithmetic, so each shift needs a mask."""
    z = torch.arange(count, device=device).add_(_signed(first + 0x9E3779B97F4A7C15))
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        z.bitwise_xor_((z >> shift).bitwise_and_((1 << 64 - shift) - 1)).mul_(_signed(factor))
    return z.bitwise_right_shift_(40).bitwise_and_(0xFFFFFF)  # the last step of mix() changes none of these


def _fill(tensor: Tensor, seed: int, stream: int, convert: Callable[[Tensor], Tensor]) -> Tensor:
    """Values go by the row-major index, and are rounded to the tensor's type last."""
    if tensor.is_meta:
        return tensor
    chunk = (1 << 16) * torch.get_num_threads() if tensor.is_cpu else 1 << 24
    start = stream_start(seed, stream)
    with _disable_current_modes(), torch.no_grad():
        dense = tensor if tensor.is_contiguous() else tensor.new_empty(tensor.shape)
        flat = dense.view(-1)
        for begin in range(0, len(flat), chunk):
            part = flat[begin : begin + chunk]
            part.copy_(convert(_bits(start + begin, len(part), tensor.device)))
        if dense is not tensor:
            tensor.copy_(dense)
    return tensor


def fill_integers(tensor: Tensor, seed: int, stream: int, low: int, high: int) -> Tensor:
    whole, rest = divmod(high - low, 1 << 24)  # so that no product overflows
    return _fill(tensor, seed, stream, lambda bits: low + bits * whole + (bits * rest >> 24))


def fill_uniform(tensor: Tensor, seed: int, stream: int, low: float = 0, high: float = 1) -> Tensor:
    return _fill(tensor, seed, stream, lambda bits: bits.float().mul_((high - low) / 2**24).add_(low))


class _SeededDraws(TorchDispatchMode):  # type: ignore[misc]
    """Each draw takes the next stream. Other distributions than these use PyTorch's own generator."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._seed = seed
        self._stream = _FIRST_DRAW - 1

    def _next(self) -> tuple[int, int]:
        self._stream += 1
        return self._seed, self._stream

    def normal(
        self,
        tensor: Tensor,
        mean: float = 0,
        std: float = 1,
        low: float = -math.inf,
        high: float = math.inf,
        generator: object = None,
    ) -> Tensor:
        """By the inverse of the distribution function, truncated to [low, high]."""
        first, last = (math.erf((end - mean) / (std or 1) / math.sqrt(2)) for end in (low, high))

        def convert(bits: Tensor) -> Tensor:
            centred = (2 * bits + (1 - 2**24)).float()  # exact, and never at either end
            share = centred.mul_((last - first) / 2**25).add_((first + last) / 2)
            return share.erfinv_().mul_(std * math.sqrt(2)).add_(mean).clamp_(low, high)

        return _fill(tensor, *self._next(), convert)

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = op.overloadpacket.__name__
        if name == "uniform_":
            return fill_uniform(args[0], *self._next(), *args[1:])
        if name == "normal_":
            return self.normal(*args)
        result = op(*args, **(kwargs or {}))
        if name in ("rand", "rand_like"):
            return fill_uniform(result, *self._next())
        if name in ("randn", "randn_like"):
            return self.normal(result)
        if name in ("randint", "randint_like") and (ends := [each for each in args if isinstance(each, int)]):
            return fill_integers(result, *self._next(), *[0, *ends][-2:])
        if name in ("bernoulli", "bernoulli_"):
            chance = args[1] if len(args) > 1 else args[0] if op._overloadname == "default" else 0.5
            uniform = fill_uniform(torch.empty_like(result, dtype=torch.float32), *self._next())
            return result.copy_(uniform < chance)
        return result


def seed_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.manual_seed(seed)


@contextmanager
def seeded_draws(seed: int) -> Iterator[None]:
    seed_generators(seed)
    draws = _SeededDraws(seed)
    # trunc_normal_ computes in the tensor's own type, by a method that differs between releases.
    with draws, patch("torch.nn.init._no_grad_trunc_normal_", draws.normal, create=True):
        yield


class WithoutDropout(TorchFunctionMode):  # type: ignore[misc]
    """Fused kernels draw their own masks, which no seed makes the same on two kinds of device."""

    _NAMES = ("scaled_dot_product_attention", "lstm", "gru", "rnn_tanh", "rnn_relu")

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        if "dropout" in name or name in self._NAMES or function is F.multi_head_attention_forward:
            # The probability is the only float that these take by position.
            args = [0.0 if isinstance(each, float) else each for each in args]
            kwargs = {key: 0.0 if key in ("p", "dropout_p") else each for key, each in kwargs.items()}
        return function(*args, **kwargs)


def generator_states(device: torch.device) -> list[bytes]:
    """They change if PyTorch draws a random number."""
    states = [torch.get_rng_state()]
    if device.type != "cpu":
        states.append(torch.get_device_module(device).get_rng_state(device))
    return [each.numpy().tobytes() for each in states]
