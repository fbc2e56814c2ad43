"""The backend of torch-module.sh: the modules of tests/golden, in fp32 and in an ordinary training loop.

It takes only sizes from the graph, and shares no code of a step with the `torch` backend. So it lacks that
backend's workaround for oneDNN's strided 1 x 1 convolutions, and training under 16 filters may crash.
"""

import math
from collections import Counter

import torch
from torch import nn

from classifier import Classifier, fc, rnn
from convnets import resnet
from decoders import transformer
from dnnsweep_workers import ops
from dnnsweep_workers.errors import UnsupportedError
from dnnsweep_workers.graph import Graph
from dnnsweep_workers.protocol import Json, Model, Portion, Reading
from dnnsweep_workers.torch_backend.backend import TorchBackend
from dnnsweep_workers.torch_backend.kernels.attention import Attention
from dnnsweep_workers.torch_backend.kernels.losses import SoftmaxLoss
from optimizers import make_optimizer
from seeded_data import checksum, seed_parameters


def recognise(graph: Graph) -> Classifier:
    """A worker is not told its case, so this builds the family that the graph looks like."""
    shapes = [graph.tensors[each].shape for each in graph.with_role("parameter")]
    inputs = graph.tensors[graph.with_role("input", "indices")[0]].shape
    steps = [node.op for node in graph.nodes]
    ends = [op for op in steps if isinstance(op, ops.BatchNorm) and op.residual is not None]
    attentions = [op for op in steps if isinstance(op, Attention)]
    classes = shapes[-1][0]
    match steps:
        case [ops.Dense(), *_]:
            return fc(inputs[0], graph.seed, len(shapes) // 2 - 1, shapes[0][0], inputs[1], classes)
        case [ops.Conv(), *_, SoftmaxLoss()] if ends:
            filters, blocks = shapes[0][0], Counter(graph.tensors[op.scale].size for op in ends)
            kind = "residual" if filters in blocks else "bottleneck"
            return resnet(inputs[0], graph.seed, kind, [*blocks.values()], filters, inputs[2], classes)
        case [_, ops.Recurrent() as cells, *_]:
            layers = len(cells.input_weights)
            return rnn(inputs[1], graph.seed, cells.cell, layers, shapes[0][1], inputs[0], classes)
        case _ if graph.mode != "decode" and attentions and all(op.causal for op in attentions):
            layers, heads = len(attentions), attentions[0].heads
            return transformer(inputs[0], graph.seed, layers, shapes[0][1], heads, inputs[1], classes)
    raise UnsupportedError("the modules are fc, cnn, resnet50, rnn and transformer, in train and infer")


class ModuleModel:
    def __init__(self, graph: Graph, device: torch.device) -> None:
        self.module = recognise(graph).train(graph.training)
        seed_parameters(self.module, graph.seed)
        self.module.to(device, memory_format=torch.channels_last)
        for norm in self.module.modules():
            if isinstance(norm, nn.BatchNorm2d):
                norm.track_running_stats = not graph.training
        self.optimizer = make_optimizer(graph.optimizer, self.module.parameters(), graph.learning_rate)
        self.seed = graph.seed
        self.synchronize = torch.get_device_module(device).synchronize

    def run(self, steps: int, portion: Portion = "step") -> None:
        with torch.inference_mode(not self.module.training):
            for _ in range(steps):
                if self.module.training:
                    self.optimizer.zero_grad()
                    self.last_loss = self.module.loss(self.module())
                    self.last_loss.backward()
                    self.optimizer.step()
                else:
                    self.outputs = self.module()
        self.synchronize()

    def loss(self) -> Reading:
        if self.module.training:
            return Reading(self.last_loss.item())
        return Reading(self.module.loss(self.outputs).item(), checksum(self.outputs, self.seed))

    def gradient_norm(self) -> Reading:
        outputs = self.module()
        gradients = torch.autograd.grad(self.module.loss(outputs), [*self.module.parameters()])
        norm = math.hypot(*(float(each.cpu().double().norm()) for each in gradients))
        return Reading(norm, checksum(outputs, self.seed))

    def summary(self) -> Json:
        return {}

    def join(self) -> str:
        raise UnsupportedError("the modules run on one rank")

    def weights_digests(self) -> list[str]:
        return [self.join()]

    def read(self, tensor: ops.TensorId, gradient: bool) -> list[float]:
        raise UnsupportedError("a module's tensors are not the graph's")

    def profile(self, steps: int) -> list[Json]:
        raise UnsupportedError("a module's layers are not the graph's nodes")


class ModuleBackend(TorchBackend):
    def load(self, graph: Graph, inspect: bool, host_memory_bytes: int | None) -> Model:
        if (graph.precision, graph.ranks, graph.feed) != ("fp32", 1, "device"):
            raise UnsupportedError("the modules run in fp32 on one rank, without feeding")
        self.use_precision(graph.precision)
        return ModuleModel(graph, self.device)
