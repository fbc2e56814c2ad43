"""The losses, which are computed in fp32."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ...ops import FOCAL_ALPHA, HUBER_DELTA, Loss
from ..lowering import TorchOp
from ..tensors import Values


class SoftmaxLoss(Loss, TorchOp, name="softmax_loss"):
    def compute(self, v: Values) -> Tensor:
        logits = v[self.input].float().flatten(0, -2)
        return F.cross_entropy(logits, v[self.target].flatten(), reduction="sum") * self.weight


class FocalLoss(Loss, TorchOp, name="focal_loss"):
    def compute(self, v: Values) -> Tensor:
        labels = v[self.target]  # [N, H, W, anchors]
        logits = v[self.input].float().permute(0, 2, 3, 1).unflatten(3, (labels.shape[3], -1))
        positive = labels.unsqueeze(4) == torch.arange(logits.shape[4], device=labels.device)
        miss = torch.where(positive, -logits, logits)  # the logit of the wrong answer
        terms = (
            torch.where(positive, FOCAL_ALPHA, 1 - FOCAL_ALPHA) * miss.sigmoid().square() * F.softplus(miss)
        )
        return terms.sum() * self.weight


class HuberLoss(Loss, TorchOp, name="huber_loss"):
    def compute(self, v: Values) -> Tensor:
        return F.huber_loss(v[self.input].float(), v[self.target].float(), "sum", HUBER_DELTA) * self.weight
