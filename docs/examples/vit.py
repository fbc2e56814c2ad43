import torch
from torch import nn

class ViT(nn.Sequential):
    def forward(self, images):
        patches, positions, blocks, norm, head = self
        return head(norm(blocks(patches(images).flatten(2).mT + positions.weight)).mean(1))

def make(batch, width=192, depth=6):
    blocks = [nn.TransformerEncoderLayer(width, width // 64, 4 * width, 0.0, "gelu", batch_first=True,
                                         norm_first=True) for _ in range(depth)]
    model = ViT(nn.Conv2d(3, width, 16, 16), nn.Embedding(196, width), nn.Sequential(*blocks),
                nn.LayerNorm(width), nn.Linear(width, 1000))
    return model, (torch.randn(batch, 3, 224, 224),)
