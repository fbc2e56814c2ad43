"""Each op in the calls that a PyTorch module would make. Images are channels-last."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.attention import SDPBackend

from .. import ops
from ..graph import Graph
from ..ops import TensorId
from ..rotary import Angles, angles_of
from ..seeded import seeded_blocks
from . import cuda_cells

Values = dict[TensorId, Tensor]
Kernel = Callable[[Values], Tensor]
RotaryTables = dict[Angles, list[Tensor]]

DTYPES = {"fp32": torch.float32, "tf32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def fill_seeded(target: Tensor, graph: Graph, tensor: TensorId) -> None:
    for rows, block in seeded_blocks(graph.tensors[tensor], graph.seed):
        target[rows] = torch.from_numpy(block)


def seeded_tensor(graph: Graph, tensor: TensorId, device: torch.device) -> Tensor:
    """Training keeps fp32 weights, for autocast to round in each step. Inference rounds them once."""
    role, shape = graph.tensors[tensor].role, graph.tensors[tensor].shape
    if role == "indices":
        dtype, layout = torch.int64, torch.contiguous_format
    else:
        dtype = torch.float32 if role == "parameter" and graph.training else DTYPES[graph.precision]
        layout = torch.channels_last if len(shape) == 4 else torch.contiguous_format
    value = torch.empty(shape, dtype=dtype, device=device, memory_format=layout)
    fill_seeded(value, graph, tensor)
    return nn.Parameter(value, graph.training) if role == "parameter" else value


def finish(op: ops.Dense | ops.Conv | ops.BatchNorm, v: Values, y: Tensor, in_place: bool = True) -> Tensor:
    if op.residual is not None:
        y = y.add_(v[op.residual]) if in_place else y + v[op.residual]
    if op.activation == "relu":
        return F.relu(y, in_place)
    return F.relu6(y, in_place) if op.activation == "relu6" else y


def dense(op: ops.Dense, v: Values) -> Tensor:
    y = F.linear(v[op.input], v[op.weight], None if op.bias is None else v[op.bias])
    # With more axes y is a view, and autograd pays for changing a view with a copy.
    return finish(op, v, y, in_place=y.dim() == 2 or not y.requires_grad)


def conv(op: ops.Conv, v: Values) -> Tensor:
    bias = None if op.bias is None else v[op.bias]
    x, weight = v[op.input], v[op.weight]
    # A filter with only one position needs no stride, and with a stride the bf16 weight gradient is wrong.
    strides = [1 if x.shape[axis] + 2 * op.padding == weight.shape[axis] else op.stride for axis in (2, 3)]
    # oneDNN's strided 1 x 1 weight gradient overruns its memory on less than a vector of channels.
    narrow = weight.shape[2] == 1 and op.padding == 0 and weight.shape[1] < 16
    if narrow and op.stride > 1 and x.is_cpu and weight.requires_grad:
        x, strides = x[:, :, :: op.stride, :: op.stride], [1, 1]
    return finish(op, v, F.conv2d(x, weight, bias, strides, op.padding, 1, op.groups))


def concat(op: ops.Concat | ops.BatchNorm, v: Values) -> Tensor:
    return v[op.inputs[0]] if len(op.inputs) == 1 else torch.cat([v[each] for each in op.inputs], 1)


def batch_norm(op: ops.BatchNorm, mean: Tensor | None, variance: Tensor | None, v: Values) -> Tensor:
    # F.batch_norm makes this call, after refusing a batch with one value a channel.
    y = torch.batch_norm(
        concat(op, v), v[op.scale], v[op.shift], mean, variance, mean is None, 0.0, op.epsilon, True
    )
    return finish(op, v, y)


def layer_norm(op: ops.LayerNorm, v: Values) -> Tensor:
    return F.layer_norm(v[op.input], v[op.scale].shape, v[op.scale], v[op.shift], op.epsilon)


def _rms_norm(x: Tensor, scale: Tensor, epsilon: float) -> Tensor:
    # The fused kernel needs a scale of the input's type, and autocast does not round it.
    return F.rms_norm(x, scale.shape, scale.to(x.dtype), epsilon)


def rms_norm(op: ops.RmsNorm, v: Values) -> Tensor:
    return _rms_norm(v[op.input], v[op.scale], op.epsilon)


def relu(op: ops.Relu, v: Values) -> Tensor:
    return F.relu(v[op.input])


def gelu(op: ops.Gelu, v: Values) -> Tensor:
    return F.gelu(v[op.input])


def swiglu(op: ops.SwiGlu, v: Values) -> Tensor:
    gate, up = v[op.input].chunk(2, -1)
    return F.silu(gate) * up


def last_position(op: ops.LastPosition, v: Values) -> Tensor:
    return v[op.input][:, -1:]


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


def _grouped_heads(op: ops.GroupedHeads, x: Tensor) -> list[Tensor]:
    """Q, K and V as views, each [batch, length, its heads, D]."""
    return list(x.unflatten(2, (op.all_heads(), -1)).split([op.heads, op.kv_heads, op.kv_heads], 2))


def _rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    halves = x.unflatten(3, (2, -1))
    return torch.addcmul(halves * cos, halves.flip(3), sin).flatten(3)


def rotary(op: ops.Rotary, cos: Tensor, sin: Tensor, v: Values) -> Tensor:
    if op.query_scale is None or op.key_scale is None:  # the same calls rotate Q and K
        heads = v[op.input].unflatten(2, (op.all_heads(), -1))
        query_and_key, value = heads.split([op.heads + op.kv_heads, op.kv_heads], 2)
        return torch.cat([_rotate(query_and_key, cos, sin), value], 2).flatten(2)
    query, key, value = _grouped_heads(op, v[op.input])
    query = _rotate(_rms_norm(query, v[op.query_scale], op.epsilon), cos, sin)
    key = _rotate(_rms_norm(key, v[op.key_scale], op.epsilon), cos, sin)
    return torch.cat([query, key, value], 2).flatten(2)


def _make_rotary_table(angles: Angles, dtype: torch.dtype, device: torch.device) -> list[Tensor]:
    """The factors of a head's two halves and of the swapped halves, each [length, 1, 2, D / 2]."""
    cos, sin = map(torch.from_numpy, angles.cos_and_sin())
    return [torch.stack(halves, 2).to(device, dtype) for halves in ((cos, cos), (-sin, sin))]


def _fuses_groups(op: ops.GroupedAttention, graph: Graph, device: torch.device) -> bool:
    """Where no fused kernel takes `enable_gqa`, PyTorch repeats K and V and stores all the scores."""
    shape, dtype = graph.tensors[op.input].shape, DTYPES[graph.precision]
    x = torch.empty(shape, dtype=dtype, device=device, requires_grad=graph.training)
    qkv = [part.transpose(1, 2) for part in _grouped_heads(op, x)]
    return bool(torch._fused_sdp_choice(*qkv, is_causal=True, enable_gqa=True) != SDPBackend.MATH.value)


def grouped_attention(op: ops.GroupedAttention, fused: bool, cache: list[Tensor], v: Values) -> Tensor:
    query, key, value = [part.transpose(1, 2) for part in _grouped_heads(op, v[op.input])]
    if op.writes_cache:
        cache[0].copy_(key)
        cache[1].copy_(value)
    if fused or op.heads == op.kv_heads:
        y = F.scaled_dot_product_attention(query, key, value, is_causal=True, enable_gqa=fused)
    else:
        # Each group is one sequence of a larger batch, in which K and V have a stride of 0 between heads.
        groups = query.unflatten(1, (op.kv_heads, -1)).flatten(0, 1)
        key, value = [part.flatten(0, 1).unsqueeze(1).expand_as(groups) for part in (key, value)]
        y = F.scaled_dot_product_attention(groups, key, value, is_causal=True).reshape(query.shape)
    return y.transpose(1, 2).flatten(2)


def grouped_cached_attention(
    op: ops.GroupedCachedAttention, keys: Tensor, values: Tensor, last: Tensor, v: Values
) -> Tensor:
    query, key, value = _grouped_heads(op, v[op.input])
    keys[:, :, last] = key.transpose(1, 2)
    values[:, :, last] = value.transpose(1, 2)
    # A group's queries are given as positions of one head, so that its keys and values are read once.
    groups = query.squeeze(1).unflatten(1, (op.kv_heads, -1))
    return F.scaled_dot_product_attention(groups, keys, values).flatten(1).unsqueeze(1)


def _make_grouped_cache(op: ops.GroupedHeads, graph: Graph, device: torch.device) -> list[Tensor]:
    """The keys and the values, each [batch, kv_heads, length, D]."""
    cache = [
        torch.zeros(graph.keys_shape(op), dtype=DTYPES[graph.precision], device=device) for _ in range(2)
    ]
    if isinstance(op, ops.GroupedCachedAttention):
        for part, past in zip(cache, (op.keys, op.values), strict=True):
            if past is not None:
                fill_seeded(part.flatten(0, 1)[:, :-1], graph, past)
    return cache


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


def lower(
    op: ops.Op, graph: Graph, device: torch.device, v: Values, notes: set[str], tables: RotaryTables
) -> Kernel:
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
        case ops.Rotary():
            angles = angles_of(op, graph)
            if angles not in tables:
                tables[angles] = _make_rotary_table(angles, DTYPES[graph.precision], device)
            state = [*tables[angles]]
        case ops.GroupedAttention():
            cache = _make_grouped_cache(op, graph, device) if op.writes_cache else []
            state = [_fuses_groups(op, graph, device), cache]
        case ops.GroupedCachedAttention():
            keys, values = _make_grouped_cache(op, graph, device)
            state = [keys, values, torch.tensor([keys.shape[2] - 1], device=device)]
    return partial(globals()[op.name], op, *state)
