"""A list of nodes as one callable, run eagerly or through torch.compile."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import groupby
from typing import NamedTuple, cast

import torch

from ..graph import Node
from ..ops import Op, TensorId
from .kernels import Kernel, TorchOp, Values


class Call(NamedTuple):
    kernel: Kernel
    output: TensorId
    last_read: tuple[TensorId, ...]  # dropped after the call, as a module's locals would be


def plan(nodes: list[Node], results: Iterable[TensorId], lower: Callable[[Op], Kernel]) -> list[Call]:
    """Calls after which only `results` are left of the nodes' outputs."""
    unread = {node.output for node in nodes} - set(results)
    calls = []
    for node in reversed(nodes):
        last_read = unread.intersection(node.op.operands())
        unread -= last_read
        calls.append(Call(lower(node.op), node.output, tuple(sorted(last_read))))
    return calls[::-1]


def keeping(calls: list[Call], tensors: list[TensorId]) -> list[Call]:
    """The same calls, but these tensors are left as well."""
    return [call._replace(last_read=tuple(t for t in call.last_read if t not in tensors)) for call in calls]


def execute(calls: list[Call], given: Values) -> Values:
    values = dict(given)
    for kernel, output, last_read in calls:
        values[output] = kernel(values)
        for each in last_read:
            del values[each]
    return values


def _compile_stage(calls: list[Call], live: list[TensorId]) -> Callable[[Values], Values]:
    def stage(given: Values) -> Values:
        values = execute(calls, given)
        return {each: values[each] for each in live}

    # With fullgraph, a graph break or the recompile limit is an error, and not a quiet return to eager.
    compiled = torch.compile(stage, fullgraph=True, dynamic=False)
    return lambda given: given | compiled(given)


def compile_calls(nodes: list[Node], calls: list[Call]) -> Callable[[Values], Values]:
    """The segments around the ops that run eagerly compile apart."""
    stages: list[Callable[[Values], Values]] = []
    for eager, group in groupby(zip(nodes, calls, strict=True), lambda pair: cast(TorchOp, pair[0].op).eager):
        segment = [call for _, call in group]
        dropped = {each for call in segment for each in call.last_read}
        live = [call.output for call in segment if call.output not in dropped]
        stages.append(partial(execute, segment) if eager else _compile_stage(segment, live))

    def program(values: Values) -> Values:
        for stage in stages:
            values = stage(values)
        return values

    return program
