import torch
from torch import nn

class Recommender(nn.Sequential):
    def forward(self, dense, ids):
        bottom, bags, top = self
        features = torch.stack([bottom(dense), *(bag(each) for bag, each in zip(bags, ids, strict=True))], 1)
        return top((features @ features.mT).flatten(1))  # every pair of features interacts

def make(batch, tables=8, rows=100_000, width=32):
    bottom = nn.Sequential(nn.Linear(13, 256), nn.ReLU(), nn.Linear(256, width))
    bags = nn.ModuleList(nn.EmbeddingBag(rows, width) for _ in range(tables))
    top = nn.Sequential(nn.Linear((tables + 1) ** 2, 256), nn.ReLU(), nn.Linear(256, 2))
    return Recommender(bottom, bags, top), (torch.randn(batch, 13), torch.randint(rows, (tables, batch, 20)))
