"""Each op in the calls that a PyTorch module would make. Images are channels-last."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .. import ops
from ..graph import Graph
from ..ops import TensorId
from . import cuda_cells

Values = dict[TensorId, Tensor]
Kernel = Callable[[Values], Tensor]

DTYPES = {"fp32": torch.float32, "tf32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def _finish(op: ops.Dense | ops.Conv | ops.BatchNorm, v: Values, y: Tensor, in_place: bool = True) -> Tensor:
    if op.residual is not None:
        y = y.add_(v[op.residual]) if in_place else y + v[op.residual]
    if op.activation == "relu":
        return F.relu(y, in_place)
    return F.relu6(y, in_place) if op.activation == "relu6" else y


def dense(op: ops.Dense, v: Values) -> Tensor:
    y = F.linear(v[op.input], v[op.weight], None if op.bias is None else v[op.bias])
    # With more axes y is a view, and autograd pays for changing a view with a copy.
    return _finish(op, v, y, in_place=y.dim() == 2 or not y.requires_grad)


def conv(op: ops.Conv, v: Values) -> Tensor:
    bias = None if op.bias is None else v[op.bias]
    x, weight = v[op.input], v[op.weight]
    # A filter with only one position needs no stride, and with a stride the bf16 weight gradient is wrong.
    strides = [1 if x.shape[axis] + 2 * op.padding == weight.shape[axis] else op.stride for axis in (2, 3)]
    # oneDNN's strided 1 x 1 weight gradient overruns its memory on less than a vector of channels.
    narrow = weight.shape[2] == 1 and op.padding == 0 and weight.shape[1] < 16
    if narrow and op.stride > 1 and x.is_cpu and weight.requires_grad:
        x, strides = x[:, :, :: op.stride, :: op.stride], [1, 1]
    return _finish(op, v, F.conv2d(x, weight, bias, strides, op.padding, 1, op.groups))


def concat(op: ops.Concat | ops.BatchNorm, v: Values) -> Tensor:
    return v[op.inputs[0]] if len(op.inputs) == 1 else torch.cat([v[each] for each in op.inputs], 1)


def batch_norm(op: ops.BatchNorm, mean: Tensor | None, variance: Tensor | None, v: Values) -> Tensor:
    # F.batch_norm makes this call, after refusing a batch with one value a channel.
    y = torch.batch_norm(
        concat(op, v), v[op.scale], v[op.shift], mean, variance, mean is None, 0.0, op.epsilon, True
    )
    return _finish(op, v, y)


def layer_norm(op: ops.LayerNorm, v: Values) -> Tensor:
    return F.layer_norm(v[op.input], v[op.scale].shape, v[op.scale], v[op.shift], op.epsilon)


def relu(op: ops.Relu, v: Values) -> Tensor:
    return F.relu(v[op.input])


def gelu(op: ops.Gelu, v: Values) -> Tensor:
    return F.gelu(v[op.input])


def pool(op: ops.Pool, v: Values) -> Tensor:
    if op.kind == "average":
        return F.avg_pool2d(v[op.input], op.window, op.stride)
    return F.max_pool2d(v[op.input], op.window, op.stride, op.padding, ceil_mode=op.round_up)


def global_pool(op: ops.GlobalPool, v: Values) -> Tensor:
    # adaptive_avg_pool2d is this mean with new strides, whose backward pass PyTorch 2.10 can miscompile.
    return v[op.input].mean((2, 3))


def upsample(op: ops.Upsample, v: Values) -> Tensor:
    return F.interpolate(v[op.input], size=op.size, mode="nearest")


def embedding(op: ops.Embedding, dtype: torch.dtype, v: Values) -> Tensor:
    y = F.embedding(v[op.tokens], v[op.table])
    if op.positions is not None:
        y = y + v[op.positions][op.first_position : op.first_position + y.shape[1]]
    return y.to(dtype)


def recurrent(op: ops.Recurrent, cells: Callable[[Tensor], Tensor], v: Values) -> Tensor:
    return cells(v[op.input])


def _make_cells(op: ops.Recurrent, training: bool, v: Values) -> Callable[[Tensor], Tensor]:
    """A torch.nn module whose parameters are the graph's own."""
    width = v[op.input_weights[0]].shape[1]
    kind = {"rnn": nn.RNN, "lstm": nn.LSTM, "gru": nn.GRU}[op.cell]
    cells = kind(width, width, len(op.input_weights), device="meta").train(training)
    for layer, parameters in enumerate(op.layers()):
        for name, parameter in zip(("weight_ih", "weight_hh", "bias_ih", "bias_hh"), parameters, strict=True):
            setattr(cells, f"{name}_l{layer}", v[parameter])
    return lambda x: cells(x)[0]


def _split_heads(x: Tensor, parts: int, heads: int) -> list[Tensor]:
    """[batch, length, parts * E] -> parts of [batch, heads, length, E / heads]."""
    return [part.unflatten(2, (heads, -1)).transpose(1, 2) for part in x.chunk(parts, 2)]


def attention(op: ops.Attention, v: Values) -> Tensor:
    if op.memory is None:
        qkv = _split_heads(v[op.input], 3, op.heads)
    else:
        qkv = _split_heads(v[op.input], 1, op.heads) + _split_heads(v[op.memory], 2, op.heads)
    return F.scaled_dot_product_attention(*qkv, is_causal=op.causal).transpose(1, 2).flatten(2)


def cached_attention(
    op: ops.CachedAttention, keys: Tensor, values: Tensor, last: Tensor, v: Values
) -> Tensor:
    query, key, value = _split_heads(v[op.input], 3, op.heads)
    keys[:, :, last] = key
    values[:, :, last] = value
    return F.scaled_dot_product_attention(query, keys, values).transpose(1, 2).flatten(2)


def _make_cache(op: ops.CachedAttention, graph: Graph, device: torch.device, v: Values) -> list[Tensor]:
    """The keys and the values, each [batch, heads, length, E / heads], and their last position."""
    qkv = torch.zeros(graph.tensors[op.input].shape, dtype=DTYPES[graph.precision], device=device)
    if op.past is not None:
        qkv = torch.cat([v[op.past], qkv], 1)
    _, keys, values = _split_heads(qkv, 3, op.heads)
    own_memory = partial(torch.clone, memory_format=torch.contiguous_format)
    return [own_memory(keys), own_memory(values), torch.tensor([qkv.shape[1] - 1], device=device)]


def softmax_loss(op: ops.SoftmaxLoss, v: Values) -> Tensor:
    logits = v[op.input].float().flatten(0, -2)
    return F.cross_entropy(logits, v[op.target].flatten(), reduction="sum") * op.weight


def focal_loss(op: ops.FocalLoss, v: Values) -> Tensor:
    labels = v[op.target]  # [N, H, W, anchors]
    logits = v[op.input].float().permute(0, 2, 3, 1).unflatten(3, (labels.shape[3], -1))
    positive = labels.unsqueeze(4) == torch.arange(logits.shape[4], device=labels.device)
    miss = torch.where(positive, -logits, logits)  # the logit of the wrong answer
    terms = torch.where(positive, op.alpha, 1 - op.alpha) * miss.sigmoid().square() * F.softplus(miss)
    return terms.sum() * op.weight


def huber_loss(op: ops.HuberLoss, v: Values) -> Tensor:
    return F.huber_loss(v[op.input].float(), v[op.target].float(), "sum", op.delta) * op.weight


def lower(op: ops.Op, graph: Graph, device: torch.device, v: Values, notes: set[str]) -> Kernel:
    """Binds the function of the op's name to what it keeps between steps, after the prefill."""
    state: list[object] = []
    match op:
        case ops.BatchNorm() if graph.training:
            state = [None, None]
        case ops.BatchNorm():
            state = [nn.Parameter(torch.full_like(v[op.scale], each), False) for each in (0, 1)]
        case ops.Embedding():
            state = [DTYPES[graph.precision]]
        case ops.Recurrent() if cuda_cells.applies(device):
            batch = graph.tensors[op.input].shape[1]
            cells = cuda_cells.CudaCells(op, batch, DTYPES[graph.precision], graph.training, v)
            if not cells.on_cudnn:
                notes.add(f"PyTorch runs the {graph.precision} recurrent cells without cuDNN")
            state = [cells]
        case ops.Recurrent():
            state = [_make_cells(op, graph.training, v)]
        case ops.CachedAttention():
            state = [*_make_cache(op, graph, device, v)]
    return partial(globals()[op.name], op, *state)
