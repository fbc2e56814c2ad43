"""The `retinanet` of docs/models.md as PyTorch modules."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seeded_data import INPUT_STREAM, LABEL_STREAM, LastNorm, Stream

WIDTH = 256
ANCHORS = 6


def conv(inputs: int, outputs: int, size: int, stride: int = 1, bias: bool = True) -> nn.Module:
    return nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=bias)


def conv_norm(inputs: int, outputs: int, size: int, stride: int = 1, last: bool = False) -> nn.Module:
    norm = LastNorm(outputs) if last else nn.BatchNorm2d(outputs)
    return nn.Sequential(conv(inputs, outputs, size, stride, bias=False), norm)


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, filters: int, stride: int, first: bool) -> None:
        super().__init__()
        self.body = nn.Sequential(
            conv_norm(inputs, filters, 1),
            nn.ReLU(),
            conv_norm(filters, filters, 3, stride),
            nn.ReLU(),
            conv_norm(filters, 4 * filters, 1, last=True),
        )
        self.shortcut = conv_norm(inputs, 4 * filters, 1, stride) if first else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.body(x) + self.shortcut(x))


def group(inputs: int, filters: int, blocks: int, stride: int) -> nn.Module:
    opening = Bottleneck(inputs, filters, stride, first=True)
    return nn.Sequential(opening, *(Bottleneck(4 * filters, filters, 1, False) for _ in range(blocks - 1)))


def head(outputs: int) -> nn.Module:
    hidden = (nn.Sequential(conv(WIDTH, WIDTH, 3), nn.ReLU()) for _ in range(4))
    return nn.Sequential(*hidden, conv(WIDTH, outputs, 3))


def add_upsampled(lateral: Tensor, above: Tensor) -> Tensor:
    side = lateral.shape[-1]
    return lateral + F.interpolate(above, scale_factor=2, mode="nearest")[..., :side, :side]


def focal_losses(logits: Tensor, positive: Tensor) -> Tensor:
    cross_entropy = F.binary_cross_entropy_with_logits(logits, positive, reduction="none")
    right = logits.sigmoid() * positive + (1 - logits.sigmoid()) * (1 - positive)
    return (0.25 * positive + 0.75 * (1 - positive)) * (1 - right) ** 2 * cross_entropy


class RetinaNet(nn.Module):
    def __init__(self, batch: int, seed: int, image: int, output: int) -> None:
        super().__init__()
        self.seed = seed
        self.classes = output
        self.images = Stream(seed, INPUT_STREAM).reals(batch, 3, image, image) / 2
        self.stem = nn.Sequential(conv_norm(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, padding=1))
        self.c2 = group(64, 64, 3, 1)
        self.c3 = group(256, 128, 4, 2)
        self.c4 = group(512, 256, 6, 2)
        self.c5 = group(1024, 512, 3, 2)
        self.p5 = conv(2048, WIDTH, 1)
        self.p4 = conv(1024, WIDTH, 1)
        self.p3 = conv(512, WIDTH, 1)
        self.p6 = conv(2048, WIDTH, 3, 2)
        self.p7 = conv(WIDTH, WIDTH, 3, 2)
        self.level_convs = nn.ModuleList(conv(WIDTH, WIDTH, 3) for _ in range(5))
        self.class_head = head(ANCHORS * output)
        self.box_head = head(ANCHORS * 4)

    def pyramid(self) -> list[Tensor]:
        c3 = self.c3(self.c2(self.stem(self.images)))
        c4 = self.c4(c3)
        c5 = self.c5(c4)
        p5 = self.p5(c5)
        p4 = add_upsampled(self.p4(c4), p5)
        p3 = add_upsampled(self.p3(c3), p4)
        p6 = self.p6(c5)
        p7 = self.p7(F.relu(p6))
        return [layer(level) for layer, level in zip(self.level_convs, (p3, p4, p5, p6, p7), strict=True)]

    def forward(self) -> tuple[Tensor, list[Tensor]]:
        """The loss, and the outputs in the order of the checksum."""
        targets = Stream(self.seed, LABEL_STREAM)
        outputs, focal, huber = [], [], []
        for level in self.pyramid():
            logits, offsets = self.class_head(level), self.box_head(level)
            outputs += [logits, offsets]
            batch, _, height, width = level.shape
            labels = targets.integers(16 * self.classes, batch, height, width, ANCHORS)
            one_hot = F.one_hot(labels, 16 * self.classes)[..., : self.classes]  # [N, H, W, anchors, classes]
            focal.append(focal_losses(logits, one_hot.flatten(3).permute(0, 3, 1, 2).double()).flatten())
            boxes = targets.reals(*offsets.shape) / 2
            huber.append(F.huber_loss(offsets, boxes, reduction="none", delta=0.1).flatten())
        return torch.cat(focal).mean() + 50 * torch.cat(huber).mean(), outputs
