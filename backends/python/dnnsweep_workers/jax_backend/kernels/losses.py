"""The losses, which are computed in fp32."""

import jax
import jax.numpy as jnp
from jax import Array

from ...ops import FOCAL_ALPHA, HUBER_DELTA, Loss
from ..trace import JaxOp, Trace


class SoftmaxLoss(Loss, JaxOp, name="softmax_loss"):
    over_last_axis = True

    def compute(self, t: Trace) -> Array:
        logits = t.wide(self.input)
        right = jnp.take_along_axis(logits, t.values[self.target][..., None], axis=-1)[..., 0]
        return (jax.nn.logsumexp(logits, axis=-1) - right).sum() * self.weight


class FocalLoss(Loss, JaxOp, name="focal_loss"):
    def compute(self, t: Trace) -> Array:
        labels = t.values[self.target]  # [N, H, W, anchors]
        logits = t.wide(self.input).reshape(*labels.shape, -1)
        positive = labels[..., None] == jnp.arange(logits.shape[4])
        miss = jnp.where(positive, -logits, logits)  # the logit of the wrong answer
        weights = jnp.where(positive, FOCAL_ALPHA, 1 - FOCAL_ALPHA)
        return (weights * jax.nn.sigmoid(miss) ** 2 * jax.nn.softplus(miss)).sum() * self.weight


class HuberLoss(Loss, JaxOp, name="huber_loss"):
    def compute(self, t: Trace) -> Array:
        distance = jnp.abs(t.wide(self.input) - t.wide(self.target))
        terms = jnp.where(
            distance <= HUBER_DELTA, distance**2 / 2, HUBER_DELTA * (distance - HUBER_DELTA / 2)
        )
        return terms.sum() * self.weight
