"""The layers that `transformer`, `llama` and `transformer_base` have in common."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def split_heads(x: Tensor, heads: int) -> Tensor:
    """[batch, positions, heads x D] to [batch, heads, positions, D]."""
    return x.unflatten(2, (heads, -1)).transpose(1, 2)


class Attention(nn.Module):
    """Takes split heads, and gives them joined. With a cache, its input is the one position after it."""

    def __init__(self, causal: bool) -> None:
        super().__init__()
        self.causal = causal
        self.cache: list[Tensor] = []  # keys and values, each [batch, key/value heads, positions, D]

    def visible_scores(self, positions: int) -> int:
        """How many of one head's scores are not masked."""
        if self.cache:
            return int(self.cache[0].shape[2]) + 1
        return positions * (positions + 1) // 2 if self.causal else positions**2

    def forward(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        if self.cache:
            k, v = (torch.cat(pair, 2) for pair in zip(self.cache, (k, v), strict=True))
        masked, grouped = self.causal and not self.cache, k.shape[1] != q.shape[1]
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=masked, enable_gqa=grouped)
        return attended.transpose(1, 2).flatten(2)


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int, causal: bool) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.attention = Attention(causal)
        self.output = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (split_heads(part, self.heads) for part in self.qkv(self.norm(x)).chunk(3, 2))
        return x + self.output(self.attention(q, k, v))


class FeedForward(nn.Module):
    def __init__(self, width: int, inner: int, activation: nn.Module) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, inner), activation, nn.Linear(inner, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.branch(x)
