import torch
from torch import nn

def block(conv): return nn.Sequential(conv, nn.GroupNorm(8, conv.out_channels), nn.SiLU())

class Level(nn.Sequential):
    def forward(self, x): return self[3](torch.cat([x, self[2](self[1](self[0](x)))], 1))

def level(c, depth):  # down, the levels below, up, and a convolution over the skip connection
    return Level(block(nn.Conv2d(c, 2 * c, 3, 2, 1)), level(2 * c, depth - 1) if depth > 1 else nn.Identity(),
                 block(nn.ConvTranspose2d(2 * c, c, 2, 2)), block(nn.Conv2d(2 * c, c, 3, 1, 1)))

def make(batch, width=32, depth=3, image=64):
    model = nn.Sequential(block(nn.Conv2d(3, width, 3, 1, 1)), level(width, depth), nn.Conv2d(width, 3, 1))
    return model, (torch.randn(batch, 3, image, image),)
