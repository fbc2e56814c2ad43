"""A mixture of experts: gather the tokens' rows by expert, multiply them, and sum each token's results."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ... import mixture
from ...ops import MatmulOperands, TensorId
from ..lowering import Kernel, Lowering, TorchOp
from ..quantised import Matmul
from ..tensors import Values
from .rows import swiglu

_CUDA_GROUP_LIMIT = 1024  # the grouped kernels take fewer groups than this


class _Indices(NamedTuple):
    """The choice on the device. See mixture.Choice."""

    experts: Tensor
    rows: Tensor
    pairs: Tensor
    tokens: Tensor  # of each row


class _Matmuls(NamedTuple):
    """Every expert's matmul with one of the two weights."""

    prepare: Callable[[Tensor], Tensor]  # rounds or quantises the input
    multiply: Callable[[Tensor, Values], Tensor]  # takes the rows, sorted by expert


def _sum_by_token(y: Tensor, rows: Tensor, shares: Tensor | None) -> Tensor:
    if not torch.compiler.is_compiling():  # one kernel, with no copy of the rows
        return F.embedding_bag(rows, y, mode="sum", per_sample_weights=shares)
    return (y[rows] if shares is None else y[rows] * shares.unsqueeze(2)).sum(1, dtype=y.dtype)


# Autograd's own backward pass of a gather adds atomically into zeros. These two know the inverse, and gather.


class _Dispatch(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, x: Tensor, tokens: Tensor, rows: Tensor) -> Tensor:
        context.save_for_backward(rows)
        return x.index_select(0, tokens)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _sum_by_token(gradient, context.saved_tensors[0], None), None, None


class _Combine(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(
        context: Any, y: Tensor, shares: Tensor, tokens: Tensor, rows: Tensor, pairs: Tensor
    ) -> Tensor:
        context.save_for_backward(y, shares, tokens, rows, pairs)
        return _sum_by_token(y.detach(), rows, shares.detach())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None, None]:
        y, shares, tokens, rows, pairs = context.saved_tensors
        of_rows = gradient.index_select(0, tokens)
        of_shares = (of_rows * y).sum(1)[rows]
        return of_rows.mul_(shares.flatten()[pairs].unsqueeze(1)), of_shares, None, None, None


def _cuda_generation(device: torch.device) -> int:
    """The major compute capability, or 0 for another kind of device."""
    return (
        int(torch.cuda.get_device_capability(device)[0])
        if device.type == "cuda" and torch.version.cuda
        else 0
    )


def _has_grouped_mm(at: Lowering, sizes: list[int], counts: list[int]) -> bool:
    """On a GPU, the call's fallback for other types and cards reads the offsets on the host."""
    if torch.__version__ < "2.9":
        return False
    generation = _cuda_generation(at.device) if len(counts) < _CUDA_GROUP_LIMIT else 0
    if at.graph.quantised:
        return at.graph.quantised == "fp8" and generation == 9
    if any(size * at.dtype.itemsize % 16 for size in sizes):
        return False
    if at.device.type == "cpu":
        return not at.compiled  # Inductor prepacks the weights of a loop, and not those of this call
    # Generation 10 leaves the weight gradient of an expert without tokens unwritten.
    writes_gradients = not at.graph.training or all(counts)
    return at.dtype == torch.bfloat16 and (generation == 9 or (generation == 10 and writes_gradients))


def _grouped_mm(weight: TensorId, ends: Tensor, x: Tensor, v: Values) -> Tensor:
    """Autocast does not cover this call."""
    return torch._grouped_mm(x, v[weight].to(x.dtype).unflatten(0, (len(ends), -1)).mT, ends)


def _for_each_expert(counts: list[int], x: Tensor, multiply: Callable[[int, Tensor], Tensor]) -> Tensor:
    used = [expert for expert, count in enumerate(counts) if count]
    parts = x.split([counts[expert] for expert in used])
    return torch.cat([multiply(expert, part) for expert, part in zip(used, parts, strict=True)])


def _linears(weight: TensorId, counts: list[int], x: Tensor, v: Values) -> Tensor:
    weights = v[weight].unflatten(0, (len(counts), -1))
    if weights.requires_grad:  # an index would have a gradient as large as all the experts
        weights = weights.unbind()
    return _for_each_expert(counts, x, lambda expert, rows: F.linear(rows, weights[expert]))


def _quantised_linears(matmuls: list[Matmul], counts: list[int], x: Tensor, _: Values) -> Tensor:
    return _for_each_expert(counts, x, lambda expert, rows: matmuls[expert](rows, None))


def _lower_matmuls(at: Lowering, of: MatmulOperands, counts: list[int], grouped: bool) -> _Matmuls:
    ends = torch.tensor(counts).cumsum(0).to(at.device, torch.int32)
    if not at.graph.quantised:
        dtype = at.dtype
        multiply = partial(_grouped_mm, of.weight, ends) if grouped else partial(_linears, of.weight, counts)
        return _Matmuls(lambda x: x.to(dtype), multiply)
    if grouped:
        prepare, matmuls = at.quantised.scaled_grouped_mm(of, counts, ends)
        return _Matmuls(prepare, lambda x, _: matmuls[0](x, None))
    prepare, matmuls = at.quantised.linear(of, counts)
    return _Matmuls(prepare, partial(_quantised_linears, matmuls, counts))


class Experts(mixture.Experts, TorchOp, name="experts"):
    def lower(self, at: Lowering, v: Values) -> Kernel:
        graph = at.graph
        choice = self.choice(graph, graph.rank)
        arrays = choice.experts, choice.rows, choice.pairs, choice.pairs // self.active
        indices = _Indices(*(torch.tensor(each, device=at.device) for each in arrays))
        counts = choice.counts.tolist()
        sizes = [graph.tensors[each].shape[1] for each in (self.gate_and_up, self.down)]
        grouped = _has_grouped_mm(at, sizes, counts)
        if not grouped:
            at.notes.add("PyTorch calls a matmul for each expert, and no grouped matmul")
        first, second = (_lower_matmuls(at, each, counts, grouped) for each in self.matmuls(graph))
        return partial(self._mix, indices, first, second, at.observer(self.down))

    def _mix(
        self, of: _Indices, first: _Matmuls, second: _Matmuls, observe: Callable[[Tensor], None], v: Values
    ) -> Tensor:
        x = v[self.input].flatten(0, 1)
        logits = F.linear(x, v[self.router])
        shares = logits.gather(1, of.experts).softmax(1).to(logits.dtype)
        x = first.prepare(x)
        y = _Dispatch.apply(x, of.tokens, of.rows) if x.requires_grad else x.index_select(0, of.tokens)
        y = first.multiply(y, v).to(shares.dtype)
        y = swiglu(y)
        observe(y)
        y = second.multiply(second.prepare(y), v).to(shares.dtype)
        if y.requires_grad:
            y = _Combine.apply(y, shares, of.tokens, of.rows, of.pairs)
        else:
            y = _sum_by_token(y, of.rows, shares)
        y = y.view_as(v[self.input])
        return y if self.residual is None else y + v[self.residual]
