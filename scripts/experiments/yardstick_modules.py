"""Ordinary nn.Module models in an ordinary training loop: yardstick.py's `torch-module` backend.

It is the baseline for the `torch` backend. It takes only sizes and seeded data from the graph, and shares
no code of a step with that backend, so equal losses show that the two ran the same model.
"""

import math
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dnnsweep_workers import ops
from dnnsweep_workers.errors import UnsupportedError
from dnnsweep_workers.graph import Graph
from dnnsweep_workers.protocol import Json, Model, Portion, Reading
from dnnsweep_workers.seeded import seeded
from dnnsweep_workers.torch_backend.backend import TorchBackend
from dnnsweep_workers.torch_backend.model import checksum_of


def perceptron(widths: list[int]) -> nn.Module:
    layers = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers[:-1])


def conv_norm(inputs: int, outputs: int, size: int, stride: int = 1, relu: bool = True) -> list[nn.Module]:
    layers = [nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)]
    return [*layers, nn.ReLU(inplace=True)] if relu else layers


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, bottleneck: bool, project: bool) -> None:
        super().__init__()
        if bottleneck:
            inner = outputs // 4
            body = conv_norm(inputs, inner, 1) + conv_norm(inner, inner, 3, stride)
            body += conv_norm(inner, outputs, 1, relu=False)
        else:
            body = conv_norm(inputs, outputs, 3, stride) + conv_norm(outputs, outputs, 3, relu=False)
        self.body = nn.Sequential(*body)
        self.shortcut = nn.Sequential(*conv_norm(inputs, outputs, 1, stride, relu=False) if project else [])

    def forward(self, x: Tensor) -> Tensor:
        y = self.body(x)
        y += self.shortcut(x)
        return F.relu(y, inplace=True)


def resnet(filters: int, blocks_by_width: dict[int, int], classes: int) -> nn.Module:
    layers = [*conv_norm(3, filters, 7, 2), nn.MaxPool2d(3, 2, 1)]
    inputs, bottleneck = filters, filters not in blocks_by_width
    for group, (width, blocks) in enumerate(blocks_by_width.items()):
        for block in range(blocks):
            layers.append(Block(inputs, width, 2 if group and not block else 1, bottleneck, block == 0))
            inputs = width
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, classes))
    return model.to(memory_format=torch.channels_last)


class Recurrent(nn.Module):
    def __init__(self, cell: str, layers: int, vocab: int, width: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocab, width)
        self.cells = {"rnn": nn.RNN, "lstm": nn.LSTM, "gru": nn.GRU}[cell](width, width, layers)
        self.output = nn.Linear(width, vocab)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.output(self.cells(self.embedding(tokens))[0])


class DecoderLayer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.output = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (
            part.view(*x.shape[:2], self.heads, -1).transpose(1, 2) for part in self.qkv(x).chunk(3, 2)
        )
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.output(attended.transpose(1, 2).reshape(x.shape))
        return x + self.feed_forward(x)


class Decoder(nn.Module):
    def __init__(self, layers: int, heads: int, length: int, vocab: int, width: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(vocab, width)
        self.positions = nn.Embedding(length, width)
        stack = [DecoderLayer(width, heads) for _ in range(layers)]
        self.layers = nn.Sequential(*stack, nn.LayerNorm(width), nn.Linear(width, vocab))

    def forward(self, tokens: Tensor) -> Tensor:
        return self.layers(self.tokens(tokens) + self.positions.weight)


def recognise(graph: Graph) -> nn.Module:
    """The module of the family that the graph looks like."""
    shapes = [graph.tensors[each].shape for each in graph.with_role("parameter")]
    steps = [node.op for node in graph.nodes]
    norms = [op for op in steps if isinstance(op, ops.BatchNorm) and op.residual is not None]
    attentions = [op for op in steps if isinstance(op, ops.Attention)]
    match steps:
        case [ops.Dense(), *_]:
            return perceptron([shapes[0][1], *(shape[0] for shape in shapes[::2])])
        case [ops.Conv(), *_, ops.SoftmaxLoss()] if norms:
            return resnet(shapes[0][0], Counter(graph.tensors[op.scale].size for op in norms), shapes[-1][0])
        case [_, ops.Recurrent() as cells, *_]:
            return Recurrent(cells.cell, len(cells.input_weights), *shapes[0])
        case _ if graph.mode != "decode" and attentions and all(op.causal for op in attentions):
            return Decoder(len(attentions), attentions[0].heads, shapes[1][0], *shapes[0])
    raise UnsupportedError("there are modules for fc, cnn, resnet50, rnn and transformer, without decoding")


class RmsProp(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[Tensor], rate: float) -> None:
        super().__init__(parameters, {"lr": rate})
        self.squares = [torch.ones_like(each) for each in self.param_groups[0]["params"]]
        self.velocities = [torch.zeros_like(each) for each in self.squares]

    def step(self) -> None:
        (group,) = self.param_groups
        gradients = [each.grad for each in group["params"]]
        with torch.no_grad():
            torch._foreach_mul_(self.squares, 0.9)
            torch._foreach_addcmul_(self.squares, gradients, gradients, value=0.1)
            denominators = torch._foreach_add(self.squares, 1.0)
            torch._foreach_sqrt_(denominators)
            torch._foreach_mul_(self.velocities, 0.9)
            torch._foreach_addcdiv_(self.velocities, gradients, denominators, value=group["lr"])
            torch._foreach_add_(group["params"], self.velocities, alpha=-1)


def make_optimizer(graph: Graph, module: nn.Module) -> torch.optim.Optimizer:
    if graph.optimizer == "rmsprop":
        return RmsProp(module.parameters(), graph.learning_rate)
    if graph.optimizer == "adam":
        return torch.optim.Adam(module.parameters(), graph.learning_rate, fused=True)
    momentum = {"sgd": 0, "momentum": 0.9}[graph.optimizer]
    return torch.optim.SGD(module.parameters(), graph.learning_rate, momentum, fused=True)


class ModuleModel:
    def __init__(self, graph: Graph, device: torch.device) -> None:
        def data(tensor: ops.TensorId) -> Tensor:
            return torch.tensor(seeded(graph.tensors[tensor], graph.seed), device=device)

        self.module = recognise(graph).to(device).train(graph.training)
        for parameter, tensor in zip(self.module.parameters(), graph.with_role("parameter"), strict=True):
            parameter.detach().copy_(data(tensor))
        for norm in self.module.modules():
            if isinstance(norm, nn.BatchNorm2d):
                norm.track_running_stats = not graph.training
        self.inputs, labels = map(data, graph.with_role("input", "indices"))
        if self.inputs.dim() == 4:
            self.inputs = self.inputs.contiguous(memory_format=torch.channels_last)
        self.inputs = self.inputs if self.inputs.is_floating_point() else self.inputs.long()
        self.labels = labels.long().flatten()
        self.optimizer = make_optimizer(graph, self.module)
        self.seed = graph.seed
        self.notes: list[str] = []
        self.synchronize = torch.get_device_module(device).synchronize

    def _loss_of(self, logits: Tensor) -> Tensor:
        return F.cross_entropy(logits.flatten(0, -2), self.labels)

    def join(self) -> str:
        raise UnsupportedError("the modules are written for one rank")

    def weights_digests(self) -> list[str]:
        return [self.join()]

    def run(self, steps: int, portion: Portion = "step") -> None:
        with torch.inference_mode(not self.module.training):
            for _ in range(steps):
                if self.module.training:
                    self.optimizer.zero_grad()
                    self.last = self._loss_of(self.module(self.inputs))
                    self.last.backward()
                    self.optimizer.step()
                else:
                    self.last = self.module(self.inputs)
        self.synchronize()

    def loss(self) -> Reading:
        if self.module.training:
            return Reading(float(self.last.detach()))
        return Reading(float(self._loss_of(self.last)), checksum_of([self.last], self.seed))

    def gradient_norm(self) -> Reading:
        logits = self.module(self.inputs)
        gradients = torch.autograd.grad(self._loss_of(logits), [*self.module.parameters()])
        norm = math.hypot(*(float(each.cpu().double().norm()) for each in gradients))
        return Reading(norm, checksum_of([logits], self.seed))

    def summary(self) -> Json:
        return {"notes": self.notes}

    def read(self, tensor: ops.TensorId, gradient: bool) -> list[float]:
        raise UnsupportedError("a module's tensors are not the graph's")

    def profile(self, steps: int) -> list[Json]:
        raise UnsupportedError("a module's layers are not the graph's nodes")


class ModuleBackend(TorchBackend):
    def load(self, graph: Graph, inspect: bool, host_memory_bytes: int | None) -> Model:
        if (graph.precision, graph.ranks, graph.feed) != ("fp32", 1, "device"):
            raise UnsupportedError("the modules are written for fp32, one rank and no feeding")
        self.use_precision(graph.precision)
        return ModuleModel(graph, self.device)
