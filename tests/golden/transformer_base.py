"""The `transformer_base` of docs/models.md as PyTorch modules."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seeded_data import INPUT_STREAM, LABEL_STREAM, Stream

LAYERS = 6
WIDTH = 512
HEADS = 8
FEED_FORWARD = 2048


class Attention(nn.Module):
    def __init__(self, causal: bool) -> None:
        super().__init__()
        self.causal = causal

    def visible(self, length: int) -> Tensor:
        """[query, key]: which scores are not masked."""
        everything = torch.ones(length, length, dtype=torch.bool)
        return everything.tril() if self.causal else everything

    def forward(self, *qkv: Tensor) -> Tensor:
        q, k, v = (each.unflatten(2, (HEADS, -1)) for each in qkv)  # [batch, length, heads, 64]
        scores = torch.einsum("bqhd,bkhd->bhqk", q, k) / math.sqrt(WIDTH / HEADS)
        shares = scores.masked_fill(~self.visible(q.shape[1]), -math.inf).softmax(3)
        return torch.einsum("bhqk,bkhd->bqhd", shares, v).flatten(2)


class SelfAttention(nn.Module):
    def __init__(self, causal: bool) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.attention = Attention(causal)
        self.output = nn.Linear(WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.output(self.attention(*self.qkv(self.norm(x)).split(WIDTH, 2)))


class CrossAttention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.q = nn.Linear(WIDTH, WIDTH)
        self.kv = nn.Linear(WIDTH, 2 * WIDTH)
        self.attention = Attention(causal=False)
        self.output = nn.Linear(WIDTH, WIDTH)

    def forward(self, x: Tensor, memory: Tensor) -> Tensor:
        return x + self.output(self.attention(self.q(self.norm(x)), *self.kv(memory).split(WIDTH, 2)))


class FeedForward(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, FEED_FORWARD), nn.ReLU(), nn.Linear(FEED_FORWARD, WIDTH)
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.branch(x)


class TransformerBase(nn.Module):
    def __init__(self, batch: int, seed: int, length: int, vocab: int) -> None:
        super().__init__()
        self.source, self.target = Stream(seed, INPUT_STREAM).integers(vocab, 2, batch, length)
        self.labels = Stream(seed, LABEL_STREAM).integers(vocab, batch, length)
        self.table = nn.Linear(WIDTH, vocab, bias=False)
        self.source_positions = nn.Embedding(length, WIDTH)
        self.encoder = nn.Sequential(
            *(nn.Sequential(SelfAttention(causal=False), FeedForward()) for _ in range(LAYERS)),
            nn.LayerNorm(WIDTH),
        )
        self.target_positions = nn.Embedding(length, WIDTH)
        self.decoder = nn.ModuleList(
            nn.ModuleList([SelfAttention(causal=True), CrossAttention(), FeedForward()])
            for _ in range(LAYERS)
        )
        self.last_norm = nn.LayerNorm(WIDTH)

    def forward(self) -> tuple[Tensor, list[Tensor]]:
        """The loss, and the logits."""
        memory = self.encoder(self.table.weight[self.source] + self.source_positions.weight)
        x = self.table.weight[self.target] + self.target_positions.weight
        for self_attention, cross_attention, feed_forward in self.decoder:
            x = feed_forward(cross_attention(self_attention(x), memory))
        logits = self.table(self.last_norm(x))
        return F.cross_entropy(logits.flatten(0, 1), self.labels.flatten()), [logits]
