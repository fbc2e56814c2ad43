"""Each op in the calls that a PyTorch module would make. Importing this registers every op here."""

from ...ops import import_ops
from ..lowering import Kernel, Lowering, TorchOp
from ..tensors import DTYPES, Values, seeded_tensor

__all__ = ["DTYPES", "Kernel", "Lowering", "TorchOp", "Values", "seeded_tensor"]

import_ops(__name__)
