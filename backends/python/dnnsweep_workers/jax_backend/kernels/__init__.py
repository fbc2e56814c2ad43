"""Each op in jax.numpy and lax. Importing this registers every op here."""

from ...ops import import_ops
from ..trace import Caches, Trace, Values, length_axis, ops_of

__all__ = ["Caches", "Trace", "Values", "length_axis", "ops_of"]

import_ops(__name__)
