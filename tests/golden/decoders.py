"""The `transformer` and `llama` families of docs/models.md as PyTorch modules."""

from itertools import count

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from attention import Attention, FeedForward, SelfAttention, split_heads
from classifier import Classifier, seeded_tokens
from seeded_data import FIRST_CHOICE_STREAM, DenseTable, Stream

EPSILON = 1e-5


class Embeddings(nn.Module):
    """Fewer tokens than `length` are the last ones."""

    def __init__(self, vocab: int, length: int, width: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(vocab, width)
        self.positions = nn.Embedding(length, width)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.tokens(tokens) + self.positions.weight[-tokens.shape[1] :]


def transformer(
    batch: int, seed: int, layers: int, embedding: int, heads: int, length: int, vocab: int
) -> Classifier:
    network = nn.Sequential(Embeddings(vocab, length, embedding))
    for _ in range(layers):
        network.append(SelfAttention(embedding, heads, causal=True))
        network.append(FeedForward(embedding, 4 * embedding, nn.GELU()))
    network.extend([nn.LayerNorm(embedding), nn.Linear(embedding, vocab)])
    return Classifier(network, *seeded_tokens(seed, vocab, batch, length))


def rotate(x: Tensor, length: int) -> Tensor:
    """`x` is [batch, heads, positions, D], and holds the last of `length` positions."""
    *_, positions, size = x.shape
    frequencies = 10000 ** (-torch.arange(0, size, 2) / size)
    angles = torch.arange(length - positions, length)[:, None] * frequencies
    a, b = x.chunk(2, 3)
    return torch.cat([a * angles.cos() - b * angles.sin(), b * angles.cos() + a * angles.sin()], 3)


class RotaryAttention(nn.Module):
    def __init__(
        self, width: int, heads: int, kv_heads: int, size: int, length: int, qkv_bias: bool, qk_norm: bool
    ) -> None:
        super().__init__()
        self.heads = heads, kv_heads, kv_heads
        self.size = size
        self.length = length
        self.norm = nn.RMSNorm(width, EPSILON)
        self.qkv = nn.Linear(width, sum(self.heads) * size, bias=qkv_bias)
        self.q_norm = nn.RMSNorm(size, EPSILON) if qk_norm else nn.Identity()
        self.k_norm = nn.RMSNorm(size, EPSILON) if qk_norm else nn.Identity()
        self.attention = Attention(causal=True)
        self.output = nn.Linear(heads * size, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = split_heads(self.qkv(self.norm(x)), sum(self.heads)).split(self.heads, 1)
        q, k = rotate(self.q_norm(q), self.length), rotate(self.k_norm(k), self.length)
        return x + self.output(self.attention(q, k, v))


class GatedFeedForward(nn.Module):
    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.norm = nn.RMSNorm(width, EPSILON)
        self.gate_and_up = nn.Linear(width, 2 * inner, bias=False)
        self.down = nn.Linear(inner, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        gate, up = self.gate_and_up(self.norm(x)).chunk(2, 2)
        return x + self.down(F.silu(gate) * up)


class ExpertLinears(nn.Linear):
    """Each expert owns an equal run of the outputs. A row of the input goes to its own expert alone."""

    def __init__(self, inputs: int, outputs: int, experts: int) -> None:
        super().__init__(inputs, experts * outputs, bias=False)
        self.experts = experts

    def forward(self, x: Tensor, chosen: Tensor) -> Tensor:
        weights = self.weight.unflatten(0, (self.experts, -1))[chosen]
        return (weights @ x.unsqueeze(-1)).squeeze(-1)


class Router(nn.Linear):
    """It is never quantised."""


class Mixture(nn.Module):
    def __init__(self, width: int, inner: int, experts: int, active: int, seed: int, layer: int) -> None:
        super().__init__()
        self.active = active
        self.stream = seed, FIRST_CHOICE_STREAM + layer
        self.norm = nn.RMSNorm(width, EPSILON)
        self.router = Router(width, experts, bias=False)
        self.gate_and_up = ExpertLinears(width, 2 * inner, experts)
        self.down = ExpertLinears(inner, width, experts)

    def forward(self, x: Tensor) -> Tensor:
        normalised = self.norm(x)
        logits = self.router(normalised)
        bits = Stream(*self.stream).bits(*logits.shape)
        chosen = bits.argsort(dim=2, descending=True, stable=True)[:, :, : self.active]
        gate, up = self.gate_and_up(normalised.unsqueeze(2), chosen).chunk(2, 3)
        shares = logits.gather(2, chosen).softmax(2)
        return x + (shares.unsqueeze(3) * self.down(F.silu(gate) * up, chosen)).sum(2)


def llama(
    batch: int,
    seed: int,
    layers: int,
    embedding: int,
    heads: int,
    kv_heads: int,
    head_size: int,
    feed_forward: int,
    length: int,
    vocab: int,
    tied: bool,
    qkv_bias: bool,
    qk_norm: bool,
    experts: int = 0,
    active_experts: int = 0,
) -> Classifier:
    network = nn.Sequential(DenseTable(vocab, embedding))
    for layer in range(layers):
        network.append(RotaryAttention(embedding, heads, kv_heads, head_size, length, qkv_bias, qk_norm))
        if experts:
            network.append(Mixture(embedding, feed_forward, experts, active_experts, seed, layer))
        else:
            network.append(GatedFeedForward(embedding, feed_forward))
    network.extend([nn.RMSNorm(embedding, EPSILON), nn.Linear(embedding, vocab, bias=False)])
    if tied:
        network[-1].weight = network[0].weight
    return Classifier(network, *seeded_tokens(seed, vocab, batch, length))


def use_prefill(model: Classifier) -> None:
    """Only the last position then reaches the last norm and the logits, and only its labels count."""
    model.network[-2].register_forward_pre_hook(lambda _, inputs: inputs[0][:, -1:])
    model.labels = model.labels.view_as(model.inputs)[:, -1]


def _seed_caches(model: Classifier, seed: int, first_stream: int) -> None:
    streams = count(first_stream)
    for layer in model.network:
        if isinstance(layer, RotaryAttention):
            shape = len(model.inputs), layer.heads[1], layer.length - 1, layer.size
            layer.attention.cache = [Stream(seed, next(streams)).reals(*shape) for _ in ("keys", "values")]


def _compute_caches(model: Classifier) -> None:
    """Attention is causal, so the last token does not change the earlier positions' keys and values."""

    def keep(layer: Attention, qkv: tuple[Tensor, ...], _: Tensor) -> None:
        layer.cache = [each.detach()[:, :, :-1] for each in qkv[1:]]

    hooks = [each.register_forward_hook(keep) for each in model.modules() if isinstance(each, Attention)]
    model()
    for hook in hooks:
        hook.remove()


def use_decode(model: Classifier, seed: int, first_stream: int) -> None:
    """Fills the caches, and leaves the last token as the input. The parameters must be seeded first."""
    use_prefill(model)
    if isinstance(model.network[1], RotaryAttention):
        _seed_caches(model, seed, first_stream)
    else:
        _compute_caches(model)
    model.inputs = model.inputs[:, -1:]
