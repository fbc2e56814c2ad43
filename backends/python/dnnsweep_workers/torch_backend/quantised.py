"""Matmuls and convolutions in the quantised precisions, on PyTorch's own kernels for them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .. import ops
from ..errors import UnsupportedError
from ..graph import Graph
from ..ops import MatmulOperands, TensorId
from ..quantise import FP8_LARGEST, GROUP, InputScales, quantised_blocks
from .tensors import DTYPES

Matmul = Callable[[Tensor, Tensor | None], Tensor]
"""Takes the input and the bias, and gives the scaled sums plus the bias."""
Stored = tuple[Tensor, Tensor]
"""A weight's elements and their scales."""

_ZERO_POINT = 128  # PyTorch's oneDNN ops take unsigned inputs
_LEAST_INT_MM_ROWS = 17


class Linear(NamedTuple):
    """The matmuls with a weight, whose outputs are divided into equal parts."""

    prepare: Callable[[Tensor], Tensor]  # converts rows of floats to the matmuls' input
    parts: list[Matmul]


def on_onednn(device: torch.device) -> bool:
    return bool(device.type == "cpu")


def _constant(tensor: Tensor) -> Tensor:
    """torch.compile freezes parameters, and its oneDNN lowerings take only frozen weights."""
    return nn.Parameter(tensor, False)


def _rounded_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def _to_int8(x: Tensor, scale: float) -> Tensor:
    return (x * (1 / scale)).round_().clamp_(-128, 127)


def _to_uint8(x: Tensor, scale: float) -> Tensor:
    return _to_int8(x, scale).add_(_ZERO_POINT).to(torch.uint8)


def _padded(x: Tensor, columns: int, rows: int = 0) -> Tensor:
    more = 0, columns - x.shape[1], 0, max(0, rows - len(x))
    return F.pad(x, more) if any(more) else x


def _biased(y: Tensor, bias: Tensor | None, outputs: int) -> Tensor:
    return y[:, :outputs] if bias is None else y[:, :outputs] + bias


def _to_fp8(x: Tensor, scale: float, columns: int) -> Tensor:
    return _padded((x * (1 / scale)).clamp_(-FP8_LARGEST, FP8_LARGEST), columns).to(torch.float8_e4m3fn)


def _to_bf16(x: Tensor, columns: int) -> Tensor:
    """On a CPU, the two weight-only kernels are vectorised for bf16 inputs alone."""
    return _padded(x.bfloat16(), columns).contiguous()


class QuantisedMatmuls:
    """Makes the quantised matmuls of a graph. Nodes that share a weight share its stored form."""

    def __init__(
        self, graph: Graph, device: torch.device, notes: set[str], calibrate: Callable[[], InputScales]
    ) -> None:
        if not on_onednn(device) and any(isinstance(op, ops.Conv) for op in graph.quantised_ops):
            raise UnsupportedError(f"PyTorch has no {graph.quantised} convolution on this device")
        self._graph = graph
        self._device = device
        self._notes = notes
        self._dtype = DTYPES[graph.precision]
        self._input_scales = calibrate() if graph.quantises_inputs else {}
        self._stored: dict[tuple[TensorId, int], list[Stored]] = {}

    def linear(self, of: MatmulOperands, rows: list[int]) -> Linear:
        """`rows` has the number of input rows for each part."""
        int8 = self._onednn_linear if on_onednn(self._device) else self._int_mm
        make = {"int8": int8, "fp8": self._scaled_mm, "w8a16": self._int8pack_mm, "w4a16": self._int4pack_mm}
        return make[str(self._graph.quantised)](of, rows)

    def _weight(self, weight: TensorId, parts: int = 1, multiples: tuple[int, int] = (1, 1)) -> Stored:
        """[part, output, input, ...] elements and [part, output, group] scales, padded to `multiples`."""
        graph = self._graph
        all_outputs, inputs, *window = graph.tensors[weight].shape
        outputs = all_outputs // parts
        shape = [parts, _rounded_up(outputs, multiples[0]), _rounded_up(inputs, multiples[1]), *window]
        if shape[1:3] != [outputs, inputs]:
            self._notes.add("quantised operands are padded with zeros")
        dtype = torch.float8_e4m3fn if graph.quantised == "fp8" else torch.int8
        elements = torch.zeros(shape, dtype=dtype, device=self._device)
        groups = shape[2] // GROUP if graph.quantised == "w4a16" else 1
        scales = torch.ones(*shape[:2], groups, device=self._device)
        for part, rows, values, of_rows in quantised_blocks(graph, weight, parts):
            elements[part, rows, :inputs] = torch.from_numpy(values).to(dtype)
            scales[part, rows, : of_rows.shape[1]] = torch.from_numpy(of_rows)
        return elements, scales

    def _once(
        self,
        weight: TensorId,
        rows: list[int],
        multiples: tuple[int, int],
        pack: Callable[[Tensor, Tensor, int], Stored],
    ) -> list[Stored]:
        key = weight, len(rows)
        if key not in self._stored:
            packed = map(pack, *self._weight(weight, len(rows), multiples), rows)
            self._stored[key] = [(_constant(elements), _constant(scales)) for elements, scales in packed]
        return self._stored[key]

    def _outputs(self, of: MatmulOperands, rows: list[int]) -> int:
        return self._graph.tensors[of.weight].shape[0] // len(rows)

    def _onednn_linear(self, of: MatmulOperands, rows: list[int]) -> Linear:
        def pack(elements: Tensor, scales: Tensor, count: int) -> Stored:
            return torch.ops.onednn.qlinear_prepack(elements, [max(count, 1), elements.shape[1]]), scales[
                :, 0
            ]

        zeros = _constant(torch.zeros(self._outputs(of, rows), dtype=torch.int64))
        scale, dtype = self._input_scales[of.input], self._dtype

        def matmul(packed: Tensor, scales: Tensor, x: Tensor, bias: Tensor | None) -> Tensor:
            return torch.ops.onednn.qlinear_pointwise(
                x, scale, _ZERO_POINT, packed, scales, zeros, _wide(bias), 1.0, 0, dtype, "none", [], ""
            )

        stored = self._once(of.weight, rows, (1, 1), pack)
        return Linear(partial(_to_uint8, scale=scale), [partial(matmul, *each) for each in stored])

    def conv(self, op: ops.Conv) -> Matmul:
        """The packed filter depends on the input's shape and scale, so each node has its own."""
        (elements,), (of_rows,) = self._weight(op.weight)
        scales, zeros = _constant(of_rows[:, 0]), _constant(torch.zeros(len(of_rows), dtype=torch.int64))
        scale, dtype = self._input_scales[op.input], self._dtype
        geometry = [op.stride] * 2, [op.padding] * 2, [1, 1], 1
        shape = self._graph.tensors[op.input].shape
        packed = _constant(
            torch.ops.onednn.qconv_prepack(elements, scales, scale, _ZERO_POINT, *geometry, shape)
        )
        return lambda x, bias: torch.ops.onednn.qconv2d_pointwise(
            _to_uint8(x, scale),
            scale,
            _ZERO_POINT,
            packed,
            scales,
            zeros,
            _wide(bias),
            *geometry,
            1.0,
            0,
            dtype,
            "none",
            [],
            "",
        )

    def _int_mm(self, of: MatmulOperands, rows: list[int]) -> Linear:
        # The rows of every part must begin at a multiple of 16 bytes.
        stored = self._once(of.weight, rows, (8, 16 if len(rows) > 1 else 8), lambda w, s, _: (w, s[:, 0]))
        scale, outputs, inputs = self._input_scales[of.input], self._outputs(of, rows), stored[0][0].shape[1]

        def matmul(weight: Tensor, factors: Tensor, x: Tensor, bias: Tensor | None) -> Tensor:
            sums = torch._int_mm(_padded(x, inputs, _LEAST_INT_MM_ROWS), weight.T)
            return _biased(sums[: len(x)] * factors, bias, outputs)

        return Linear(
            lambda x: _padded(_to_int8(x, scale).to(torch.int8), inputs),
            [partial(matmul, weight, _constant(scales * scale)) for weight, scales in stored],
        )

    def _scaled_mm(self, of: MatmulOperands, rows: list[int]) -> Linear:
        stored = self._once(of.weight, rows, (16, 16), lambda w, s, _: (w, s[0, 0].clone()))
        scale, outputs, dtype = self._input_scales[of.input], self._outputs(of, rows), self._dtype
        of_input = _constant(torch.tensor(scale, device=self._device))

        def matmul(weight: Tensor, of_weight: Tensor, x: Tensor, bias: Tensor | None) -> Tensor:
            return _biased(torch._scaled_mm(x, weight.T, of_input, of_weight, out_dtype=dtype), bias, outputs)

        prepare = partial(_to_fp8, scale=scale, columns=stored[0][0].shape[1])
        return Linear(prepare, [partial(matmul, *each) for each in stored])

    def scaled_grouped_mm(self, of: MatmulOperands, rows: list[int], ends: Tensor) -> Linear:
        """All parts as one, in fp8. `ends` has the running totals of `rows`."""
        elements, scales = self._weight(of.weight, len(rows), (16, 16))
        weight, of_weight = _constant(elements), _constant(scales[:, :, 0])
        scale, outputs, dtype = self._input_scales[of.input], self._outputs(of, rows), self._dtype
        of_input = _constant(torch.full([sum(rows)], scale, device=self._device))

        def matmul(x: Tensor, bias: Tensor | None) -> Tensor:
            y = torch._scaled_grouped_mm(x, weight.mT, of_input, of_weight, ends, out_dtype=dtype)
            return _biased(y, bias, outputs)

        return Linear(partial(_to_fp8, scale=scale, columns=weight.shape[2]), [matmul])

    def _int8pack_mm(self, of: MatmulOperands, rows: list[int]) -> Linear:
        def matmul(weight: Tensor, scales: Tensor, x: Tensor, bias: Tensor | None) -> Tensor:
            return _biased(torch._weight_int8pack_mm(x, weight, scales), bias, len(weight))

        stored = self._once(of.weight, rows, (1, GROUP), lambda w, s, _: (w, s[:, 0].bfloat16()))
        prepare = partial(_to_bf16, columns=stored[0][0].shape[1])
        return Linear(prepare, [partial(matmul, *each) for each in stored])

    def _int4pack_mm(self, of: MatmulOperands, rows: list[int]) -> Linear:
        """The kernels take each integer plus 8, and a zero point beside each scale."""
        cpu = self._device.type == "cpu"
        tiles = 2 if cpu else 8  # of 16 inputs, which the CUDA kernel loads together
        kernel = torch._weight_int4pack_mm_for_cpu if cpu else torch._weight_int4pack_mm
        outputs = self._outputs(of, rows)

        def pack(elements: Tensor, scales: Tensor, _: int) -> Stored:
            pairs = torch.stack([scales.T, torch.zeros_like(scales.T)], 2).bfloat16().contiguous()
            if cpu:
                return torch._convert_weight_to_int4pack_for_cpu(elements.int().add_(8), tiles), pairs
            nibbles = elements.add_(8).view(torch.uint8)
            return torch._convert_weight_to_int4pack(nibbles[:, ::2] << 4 | nibbles[:, 1::2], tiles), pairs

        def matmul(packed: Tensor, pairs: Tensor, x: Tensor, bias: Tensor | None) -> Tensor:
            return _biased(kernel(x, packed, GROUP, pairs), bias, outputs)

        stored = self._once(of.weight, rows, (16, 16 * tiles), pack)
        prepare = partial(_to_bf16, columns=len(stored[0][1]) * GROUP)
        return Linear(prepare, [partial(matmul, *each) for each in stored])


def _wide(bias: Tensor | None) -> Tensor | None:
    return None if bias is None else bias.float()


def eight_bit_matmul(precision: str, side: int, device: torch.device) -> Callable[[], object]:
    """A call that multiplies two random square matrices in int8 or fp8, and nothing else."""
    a, b = torch.randint(-63, 64, (2, side, side), device=device, dtype=torch.int8)
    ones = torch.ones(side, device=device)
    if precision == "fp8":
        a, b = (each.to(torch.float8_e4m3fn) for each in (a, b))
        return partial(torch._scaled_mm, a, b.T, ones[0], ones[0], out_dtype=torch.bfloat16)
    if not on_onednn(device):
        return partial(torch._int_mm, a, b.T)
    packed, zeros = torch.ops.onednn.qlinear_prepack(b, [side, side]), torch.zeros(side, dtype=torch.int64)
    return partial(
        torch.ops.onednn.qlinear_pointwise,
        a.view(torch.uint8),
        1.0,
        0,
        packed,
        ones,
        zeros,
        None,
        1.0,
        0,
        torch.float32,
        "none",
        [],
        "",
    )
