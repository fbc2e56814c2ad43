"""How PyTorch stores a graph's tensors. Images are channels-last."""

import torch
from torch import Tensor, nn

from ..graph import Graph
from ..ops import TensorId
from ..seeded import seeded_blocks

Values = dict[TensorId, Tensor]

DTYPES = {"fp32": torch.float32, "tf32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def fill_seeded(target: Tensor, graph: Graph, tensor: TensorId) -> None:
    for rows, block in seeded_blocks(graph.tensors[tensor], graph.seed):
        target[rows] = torch.from_numpy(block)


def seeded_tensor(graph: Graph, tensor: TensorId, device: torch.device) -> Tensor:
    """Training keeps fp32 weights, for autocast to round in each step. Inference rounds them once."""
    role, shape = graph.tensors[tensor].role, graph.tensors[tensor].shape
    if role == "indices":
        dtype, layout = torch.int64, torch.contiguous_format
    else:
        dtype = torch.float32 if role == "parameter" and graph.training else DTYPES[graph.precision]
        layout = torch.channels_last if len(shape) == 4 else torch.contiguous_format
    value = torch.empty(shape, dtype=dtype, device=device, memory_format=layout)
    fill_seeded(value, graph, tensor)
    return nn.Parameter(value, graph.training) if role == "parameter" else value
