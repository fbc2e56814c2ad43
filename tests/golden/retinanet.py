"""The `retinanet` of docs/models.md as PyTorch modules."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from convnets import RESNET50_BLOCKS, conv, resnet_trunk, seeded_images
from seeded_data import LABEL_STREAM, Stream

WIDTH = 256
ANCHORS = 6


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
        self.images = seeded_images(batch, seed, image)
        self.trunk = resnet_trunk("bottleneck", RESNET50_BLOCKS, filters=64)
        self.p5 = conv(2048, WIDTH, 1)
        self.p4 = conv(1024, WIDTH, 1)
        self.p3 = conv(512, WIDTH, 1)
        self.p6 = conv(2048, WIDTH, 3, 2)
        self.p7 = conv(WIDTH, WIDTH, 3, 2)
        self.level_convs = nn.ModuleList(conv(WIDTH, WIDTH, 3) for _ in range(5))
        self.class_head = head(ANCHORS * output)
        self.box_head = head(ANCHORS * 4)

    def pyramid(self) -> list[Tensor]:
        c3 = self.trunk[:3](self.images)
        c4 = self.trunk[3](c3)
        c5 = self.trunk[4](c4)
        p5 = self.p5(c5)
        p4 = add_upsampled(self.p4(c4), p5)
        p3 = add_upsampled(self.p3(c3), p4)
        p6 = self.p6(c5)
        p7 = self.p7(F.relu(p6))
        return [layer(level) for layer, level in zip(self.level_convs, (p3, p4, p5, p6, p7), strict=True)]

    def forward(self) -> list[Tensor]:
        """For each level, the class logits and then the offsets."""
        return [each(level) for level in self.pyramid() for each in (self.class_head, self.box_head)]

    def loss(self, outputs: list[Tensor]) -> Tensor:
        targets = Stream(self.seed, LABEL_STREAM)
        focal, huber = [], []
        for logits, offsets in zip(outputs[::2], outputs[1::2], strict=True):
            batch, _, height, width = logits.shape
            labels = targets.integers(16 * self.classes, batch, height, width, ANCHORS)
            one_hot = F.one_hot(labels, 16 * self.classes)[..., : self.classes]  # [N, H, W, anchors, classes]
            focal.append(focal_losses(logits, one_hot.flatten(3).permute(0, 3, 1, 2).double()).flatten())
            boxes = targets.reals(*offsets.shape) / 2
            huber.append(F.huber_loss(offsets, boxes, reduction="none", delta=0.1).flatten())
        return torch.cat(focal).mean() + 50 * torch.cat(huber).mean()
