"""The four optimizers, for one parameter."""

import math

import jax.numpy as jnp
from jax import Array

from ..errors import assert_never
from ..graph import OptimizerName

Slots = tuple[Array, ...]
"""A parameter's velocity and then its mean square, as far as the optimizer keeps them."""

FIRST_SLOTS = {"sgd": (), "momentum": (0,), "rmsprop": (0, 1), "adam": (0, 0)}


def descent(name: OptimizerName, rate: float, step: Array, g: Array, slots: Slots) -> tuple[Array, Slots]:
    """What to take from the weight in step number `step`, counted from 1, and the new slots."""
    match name:
        case "sgd":
            return rate * g, ()
        case "momentum":
            velocity = 0.9 * slots[0] + g
            return rate * velocity, (velocity,)
        case "rmsprop":
            square = 0.9 * slots[1] + 0.1 * g * g
            velocity = 0.9 * slots[0] + rate * g / jnp.sqrt(square + 1)
            return velocity, (velocity, square)
        case "adam":
            mean = 0.9 * slots[0] + 0.1 * g
            square = 0.999 * slots[1] + 0.001 * g * g
            # 1 - decay^step, without the cancellation that fp32 would suffer in the first steps.
            mean_share, square_share = (-jnp.expm1(step * math.log(decay)) for decay in (0.9, 0.999))
            return rate / mean_share * mean / (jnp.sqrt(square / square_share) + 1e-8), (mean, square)
        case _:
            assert_never(name)
