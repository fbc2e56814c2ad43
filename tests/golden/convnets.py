"""The `cnn` family and the four image classifiers of docs/models.md as PyTorch modules."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from classifier import Classifier
from seeded_data import INPUT_STREAM, LABEL_STREAM, LastNorm, Stream

RESNET50_BLOCKS = 3, 4, 6, 3
EXPANSION = {"residual": 1, "bottleneck": 4}  # a block's width over its filters


def seeded_images(batch: int, seed: int, image: int) -> Tensor:
    return Stream(seed, INPUT_STREAM).reals(batch, 3, image, image) / 2


def image_classifier(network: nn.Module, batch: int, seed: int, image: int, output: int) -> Classifier:
    labels = Stream(seed, LABEL_STREAM).integers(output, batch)
    return Classifier(network, seeded_images(batch, seed, image), labels)


def conv(inputs: int, outputs: int, size: int, stride: int = 1, bias: bool = True) -> nn.Module:
    return nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=bias)


def conv_norm(inputs: int, outputs: int, size: int, stride: int = 1, last: bool = False) -> nn.Module:
    norm = LastNorm(outputs) if last else nn.BatchNorm2d(outputs)
    return nn.Sequential(conv(inputs, outputs, size, stride, bias=False), norm)


def relu() -> nn.Module:
    return nn.ReLU(inplace=True)


def stem(filters: int) -> nn.Module:
    return nn.Sequential(conv_norm(3, filters, 7, 2), relu(), nn.MaxPool2d(3, 2, padding=1))


def global_pool() -> nn.Module:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())


class Block(nn.Module):
    def __init__(self, kind: str, inputs: int, filters: int, stride: int, first: bool) -> None:
        super().__init__()
        width = EXPANSION[kind] * filters
        if kind == "residual":
            body = [conv_norm(inputs, filters, 3, stride), relu(), conv_norm(filters, width, 3, last=True)]
        else:
            body = [conv_norm(inputs, filters, 1), relu(), conv_norm(filters, filters, 3, stride), relu()]
            body.append(conv_norm(filters, width, 1, last=True))
        self.body = nn.Sequential(*body)
        self.shortcut = conv_norm(inputs, width, 1, stride) if first else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        y = self.body(x)
        y += self.shortcut(x)
        return F.relu(y, inplace=True)


def resnet_trunk(kind: str, blocks: Sequence[int], filters: int) -> nn.Sequential:
    """The stem and the four groups."""
    trunk, inputs = nn.Sequential(stem(filters)), filters
    for group, count in enumerate(blocks):
        inner = filters * 2**group
        opening = Block(kind, inputs, inner, 2 if group else 1, first=True)
        inputs = EXPANSION[kind] * inner
        trunk.append(
            nn.Sequential(opening, *(Block(kind, inputs, inner, 1, False) for _ in range(count - 1)))
        )
    return trunk


def resnet(
    batch: int, seed: int, block: str, blocks: Sequence[int], filters: int, image: int, output: int
) -> Classifier:
    last = nn.Linear(8 * filters * EXPANSION[block], output)
    network = nn.Sequential(resnet_trunk(block, blocks, filters), global_pool(), last)
    return image_classifier(network, batch, seed, image, output)


def cnn(batch: int, seed: int, block: str, blocks: int, filters: int, image: int, output: int) -> Classifier:
    return resnet(batch, seed, block, [blocks] * 4, filters, image, output)


def resnet50(batch: int, seed: int, image: int, output: int) -> Classifier:
    return resnet(batch, seed, "bottleneck", RESNET50_BLOCKS, 64, image, output)


class Concatenated(nn.ModuleList):
    """Joins the channels that its branches give for one input."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self], 1)


def densenet121(batch: int, seed: int, image: int, output: int) -> Classifier:
    def norm_conv(inputs: int, outputs: int, size: int) -> nn.Module:
        return nn.Sequential(nn.BatchNorm2d(inputs), relu(), conv(inputs, outputs, size, bias=False))

    growth, width = 32, 64
    network = nn.Sequential(stem(width))
    for group, layers in enumerate((6, 12, 24, 16)):
        if group:
            network.extend([norm_conv(width, width // 2, 1), nn.AvgPool2d(2)])
            width //= 2
        for _ in range(layers):
            branch = nn.Sequential(norm_conv(width, 4 * growth, 1), norm_conv(4 * growth, growth, 3))
            network.append(Concatenated([nn.Identity(), branch]))
            width += growth
    network.extend([nn.BatchNorm2d(width), relu(), global_pool(), nn.Linear(width, output)])
    return image_classifier(network, batch, seed, image, output)


def squeezenet(batch: int, seed: int, image: int, output: int) -> Classifier:
    width = 96
    network = nn.Sequential(nn.Conv2d(3, width, 7, 2), relu())
    for group in (16, 16, 32), (32, 48, 48, 64), (64,):
        network.append(nn.MaxPool2d(3, 2, ceil_mode=True))
        for squeezed in group:
            expand = Concatenated(conv(squeezed, 4 * squeezed, size) for size in (1, 3))
            network.extend([conv(width, squeezed, 1), relu(), expand, relu()])
            width = 8 * squeezed
    network.extend([conv(width, output, 1), relu(), global_pool()])
    return image_classifier(network, batch, seed, image, output)


def mobilenet(batch: int, seed: int, image: int, output: int) -> Classifier:
    width = 32
    network = nn.Sequential(conv_norm(3, width, 3, 2), nn.ReLU6())
    for outputs in 64, 128, 128, 256, 256, 512, 512, 512, 512, 512, 512, 1024, 1024:
        stride = 2 if outputs > max(width, 64) else 1
        depthwise = nn.Conv2d(width, width, 3, stride, padding=1, groups=width, bias=False)
        network.extend(
            [depthwise, nn.BatchNorm2d(width), nn.ReLU6(), conv_norm(width, outputs, 1), nn.ReLU6()]
        )
        width = outputs
    network.extend([global_pool(), nn.Linear(width, output)])
    return image_classifier(network, batch, seed, image, output)
