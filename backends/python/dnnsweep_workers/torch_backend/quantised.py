"""Dense and conv ops in the quantised precisions, on PyTorch's own kernels for them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .. import ops
from ..errors import UnsupportedError
from ..graph import Graph
from ..ops import TensorId
from ..quantise import FP8_LARGEST, GROUP, InputScales, power_of_two_scale, quantised_blocks
from .kernels import DTYPES, Kernel, RotaryTables, Values, finish, lower, seeded_tensor

Matmul = Callable[[Tensor, Tensor | None], Tensor]
"""Takes the input as floats and the bias, and gives the scaled sums plus the bias."""

_ZERO_POINT = 128  # PyTorch's oneDNN ops take unsigned inputs
_LEAST_INT_MM_ROWS = 17


def on_onednn(device: torch.device) -> bool:
    return bool(device.type == "cpu")


def calibrate(graph: Graph, device: torch.device) -> InputScales:
    """One unquantised pass, in which each weight exists only while its nodes run."""
    plain = replace(graph, quantised=None)
    nodes = [node for node in graph.nodes if not isinstance(node.op, ops.Loss)]
    uses = Counter(each for node in nodes for each in node.op.operands())
    uses.update(n.op.past for n in nodes if isinstance(n.op, ops.CachedAttention) and n.op.past is not None)
    values: Values = {}
    tables: RotaryTables = {}
    scales: InputScales = {}
    for node in nodes:
        operands = node.op.operands()
        values |= {each: seeded_tensor(plain, each, device) for each in operands if each not in values}
        if graph.quantises(node.op):
            scales[node.op.input] = power_of_two_scale(
                graph.quantised, float(values[node.op.input].abs().max())
            )
        with torch.no_grad():
            values[node.output] = lower(node.op, plain, device, values, set(), tables)(values)
        uses.subtract(operands)
        values = {each: value for each, value in values.items() if uses[each] > 0}
    return scales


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


def _dense(op: ops.Dense, matmul: Matmul, v: Values) -> Tensor:
    x = v[op.input]
    y = matmul(x.reshape(-1, x.shape[-1]), None if op.bias is None else v[op.bias])
    return finish(op, v, y.to(x.dtype).reshape(*x.shape[:-1], -1))


def _conv(op: ops.Conv, matmul: Matmul, v: Values) -> Tensor:
    return finish(op, v, matmul(v[op.input], None if op.bias is None else v[op.bias]))


class QuantisedOps:
    """Lowers the quantised ops of a graph. Nodes that share a weight share its stored form."""

    def __init__(self, graph: Graph, device: torch.device, notes: set[str]) -> None:
        if not on_onednn(device) and any(isinstance(op, ops.Conv) for op in graph.quantised_ops):
            raise UnsupportedError(f"PyTorch has no {graph.quantised} convolution on this device")
        self._graph = graph
        self._device = device
        self._notes = notes
        self._dtype = DTYPES[graph.precision]
        self._input_scales = calibrate(graph, device) if graph.quantises_inputs else {}
        self._stored: dict[TensorId, tuple[Tensor, Tensor]] = {}

    def lower(self, op: ops.Dense | ops.Conv) -> Kernel:
        if isinstance(op, ops.Conv):
            return partial(_conv, op, self._onednn_conv(op))
        int8 = self._onednn_linear if on_onednn(self._device) else self._int_mm
        make = {"int8": int8, "fp8": self._scaled_mm, "w8a16": self._int8pack_mm, "w4a16": self._int4pack_mm}
        return partial(_dense, op, make[str(self._graph.quantised)](op))

    def _weight(self, weight: TensorId, multiples: tuple[int, int] = (1, 1)) -> tuple[Tensor, Tensor]:
        """The elements and the [output, group] scales, with the outputs and inputs padded to `multiples`."""
        graph = self._graph
        outputs, inputs, *window = graph.tensors[weight].shape
        shape = [_rounded_up(outputs, multiples[0]), _rounded_up(inputs, multiples[1]), *window]
        if shape[:2] != [outputs, inputs]:
            self._notes.add("quantised operands are padded with zeros")
        dtype = torch.float8_e4m3fn if graph.quantised == "fp8" else torch.int8
        elements = torch.zeros(shape, dtype=dtype, device=self._device)
        scales = torch.ones(
            shape[0], shape[1] // GROUP if graph.quantised == "w4a16" else 1, device=self._device
        )
        for rows, values, of_rows in quantised_blocks(graph, weight):
            elements[rows, :inputs] = torch.from_numpy(values).to(dtype)
            scales[rows, : of_rows.shape[1]] = torch.from_numpy(of_rows)
        return elements, scales

    def _once(
        self,
        weight: TensorId,
        multiples: tuple[int, int],
        pack: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]] = lambda elements, scales: (
            elements,
            scales[:, 0],
        ),
    ) -> tuple[Tensor, Tensor]:
        if weight not in self._stored:
            elements, scales = pack(*self._weight(weight, multiples))
            self._stored[weight] = _constant(elements), _constant(scales)
        return self._stored[weight]

    def _onednn_linear(self, op: ops.Dense) -> Matmul:
        *rows, inputs = self._graph.tensors[op.input].shape
        shape = [torch.Size(rows).numel(), inputs]
        packed, scales = self._once(
            op.weight, (1, 1), lambda w, s: (torch.ops.onednn.qlinear_prepack(w, shape), s[:, 0])
        )
        zeros = _constant(torch.zeros(len(scales), dtype=torch.int64))
        scale, dtype = self._input_scales[op.input], self._dtype
        return lambda x, bias: torch.ops.onednn.qlinear_pointwise(
            _to_uint8(x, scale),
            scale,
            _ZERO_POINT,
            packed,
            scales,
            zeros,
            _wide(bias),
            1.0,
            0,
            dtype,
            "none",
            [],
            "",
        )

    def _onednn_conv(self, op: ops.Conv) -> Matmul:
        """The packed filter depends on the input's shape and scale, so each node has its own."""
        elements, of_rows = self._weight(op.weight)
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

    def _int_mm(self, op: ops.Dense) -> Matmul:
        weight, scales = self._once(op.weight, (8, 8))
        scale, outputs = self._input_scales[op.input], self._graph.tensors[op.weight].shape[0]
        factors = _constant(scales * scale)

        def matmul(x: Tensor, bias: Tensor | None) -> Tensor:
            integers = _padded(_to_int8(x, scale).to(torch.int8), weight.shape[1], _LEAST_INT_MM_ROWS)
            return _biased(torch._int_mm(integers, weight.T)[: len(x)] * factors, bias, outputs)

        return matmul

    def _scaled_mm(self, op: ops.Dense) -> Matmul:
        weight, scales = self._once(op.weight, (16, 16))
        scale, outputs = self._input_scales[op.input], self._graph.tensors[op.weight].shape[0]
        of_input, of_weight = (
            _constant(torch.tensor(scale, device=self._device)),
            _constant(scales[0].clone()),
        )

        def matmul(x: Tensor, bias: Tensor | None) -> Tensor:
            scaled = _padded((x * (1 / scale)).clamp_(-FP8_LARGEST, FP8_LARGEST), weight.shape[1])
            y = torch._scaled_mm(scaled.to(weight.dtype), weight.T, of_input, of_weight, out_dtype=x.dtype)
            return _biased(y, bias, outputs)

        return matmul

    # On a CPU, the two weight-only kernels are vectorised for bf16 inputs alone.

    def _int8pack_mm(self, op: ops.Dense) -> Matmul:
        weight, scales = self._once(op.weight, (1, GROUP), lambda w, s: (w, s[:, 0].bfloat16()))
        return lambda x, bias: _biased(
            torch._weight_int8pack_mm(_padded(x.bfloat16(), weight.shape[1]).contiguous(), weight, scales),
            bias,
            len(weight),
        )

    def _int4pack_mm(self, op: ops.Dense) -> Matmul:
        """The kernels take each integer plus 8, and a zero point beside each scale."""
        cpu = self._device.type == "cpu"
        tiles = 2 if cpu else 8  # of 16 inputs, which the CUDA kernel loads together

        def pack(elements: Tensor, scales: Tensor) -> tuple[Tensor, Tensor]:
            pairs = torch.stack([scales.T, torch.zeros_like(scales.T)], 2).bfloat16().contiguous()
            if cpu:
                return torch._convert_weight_to_int4pack_for_cpu(elements.int().add_(8), tiles), pairs
            nibbles = elements.add_(8).view(torch.uint8)
            return torch._convert_weight_to_int4pack(nibbles[:, ::2] << 4 | nibbles[:, 1::2], tiles), pairs

        packed, pairs = self._once(op.weight, (16, 16 * tiles), pack)
        kernel = torch._weight_int4pack_mm_for_cpu if cpu else torch._weight_int4pack_mm
        outputs, inputs = self._graph.tensors[op.weight].shape[0], len(pairs) * GROUP
        return lambda x, bias: _biased(
            kernel(_padded(x.bfloat16(), inputs).contiguous(), packed, GROUP, pairs), bias, outputs
        )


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
