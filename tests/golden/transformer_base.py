"""The `transformer_base` of docs/models.md as PyTorch modules."""

import torch.nn.functional as F
from torch import Tensor, nn

from attention import Attention, FeedForward, SelfAttention, split_heads
from seeded_data import INPUT_STREAM, LABEL_STREAM, Stream

LAYERS = 6
WIDTH = 512
HEADS = 8
FEED_FORWARD = 2048


class CrossAttention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.q = nn.Linear(WIDTH, WIDTH)
        self.kv = nn.Linear(WIDTH, 2 * WIDTH)
        self.attention = Attention(causal=False)
        self.output = nn.Linear(WIDTH, WIDTH)

    def forward(self, x: Tensor, memory: Tensor) -> Tensor:
        q = split_heads(self.q(self.norm(x)), HEADS)
        k, v = split_heads(self.kv(memory), 2 * HEADS).chunk(2, 1)
        return x + self.output(self.attention(q, k, v))


def feed_forward() -> nn.Module:
    return FeedForward(WIDTH, FEED_FORWARD, nn.ReLU())


class TransformerBase(nn.Module):
    def __init__(self, batch: int, seed: int, length: int, vocab: int) -> None:
        super().__init__()
        self.source, self.target = Stream(seed, INPUT_STREAM).integers(vocab, 2, batch, length)
        self.labels = Stream(seed, LABEL_STREAM).integers(vocab, batch, length)
        self.table = nn.Linear(WIDTH, vocab, bias=False)
        self.source_positions = nn.Embedding(length, WIDTH)
        self.encoder = nn.Sequential(
            *(
                nn.Sequential(SelfAttention(WIDTH, HEADS, causal=False), feed_forward())
                for _ in range(LAYERS)
            ),
            nn.LayerNorm(WIDTH),
        )
        self.target_positions = nn.Embedding(length, WIDTH)
        self.decoder = nn.ModuleList(
            nn.ModuleList([SelfAttention(WIDTH, HEADS, causal=True), CrossAttention(), feed_forward()])
            for _ in range(LAYERS)
        )
        self.last_norm = nn.LayerNorm(WIDTH)

    def forward(self) -> list[Tensor]:
        memory = self.encoder(self.table.weight[self.source] + self.source_positions.weight)
        x = self.table.weight[self.target] + self.target_positions.weight
        for self_attention, cross_attention, last_branch in self.decoder:
            x = last_branch(cross_attention(self_attention(x), memory))
        return [self.table(self.last_norm(x))]

    def loss(self, outputs: list[Tensor]) -> Tensor:
        return F.cross_entropy(outputs[0].flatten(0, 1), self.labels.flatten())
