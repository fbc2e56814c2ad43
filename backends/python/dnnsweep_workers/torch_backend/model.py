"""A graph as a PyTorch step."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial, reduce
from types import ModuleType

import torch
from torch import Tensor

from .. import host
from ..batch import fed_tensors
from ..checksum import checksum, digest
from ..errors import UnsupportedError
from ..graph import Graph
from ..ops import TensorId
from ..placement import unpinned
from ..protocol import Json, Portion, Reading
from . import cuda_graph
from .data_parallel import DataParallel
from .feed import Feeder
from .kernels import DTYPES, Lowering, Values, seeded_tensor
from .optimizers import make_optimizer
from .profile import Stopwatch
from .program import Call, compile_calls, execute, keeping, plan

Forward = Callable[[Values], Values]


def checksum_of(logits: list[Tensor], seed: int, *share: int) -> list[float]:
    return checksum(
        (each.detach() for each in logits), seed, lambda chunk: chunk.float().cpu().numpy(), *share
    )


def peak_memory_bytes(runtime: ModuleType, step: Callable[[], None]) -> int | None:
    """The allocator's peak in a second step, as the first also holds the autotuners' scratch."""
    if not hasattr(runtime, "max_memory_allocated"):
        return None
    runtime.reset_peak_memory_stats()
    step()
    return int(runtime.max_memory_allocated())


class TorchModel:
    def __init__(self, graph: Graph, device: torch.device, compiled: bool, inspect: bool) -> None:
        self._graph = graph
        self._device = device
        self._compiled = compiled
        self._inspect = inspect
        self._runtime = torch.get_device_module(device)
        self._synchronize = self._runtime.synchronize
        self._capturable = compiled and cuda_graph.applies(device) and graph.ranks == 1
        if self._capturable:
            cuda_graph.leave_default_stream()
        self._notes: set[str] = set()
        self._lowering = Lowering(graph, device, compiled, self._notes)
        self._given = {each: seeded_tensor(graph, each, device) for each in graph.given(inspect)}
        self._last: Values = {}  # what the last pass left
        self._gradients: Values = {}
        self._weights = [self._given[each] for each in graph.with_role("parameter") if graph.training]
        self._captured: cuda_graph.CapturedStep | None = None
        self._parallel: DataParallel | None = None
        self._feeder: Feeder | None = None
        fed = fed_tensors(graph, device.type == "cpu")
        if compiled and cuda_graph.applies(device) and graph.ranks > 1:
            self._notes.add("no CUDA graph: DistributedDataParallel is not captured")

        self._lower()
        if graph.training:
            self._prepare_training()
        self._warm_up()
        if fed:
            self._feeder = Feeder(graph, {each: self._given[each] for each in fed}, device)
        self._memory_bytes = peak_memory_bytes(self._runtime, self._warm_up)
        if self._capturable:
            try:
                self._capture()
            except cuda_graph.CaptureError as error:
                self._notes.add(f"no CUDA graph: {error}")

    def _lower(self) -> None:
        """The prefill's outputs are freed on return, so they do not count in a step's memory."""
        graph = self._graph
        prefilled = self._prefill()
        bind = partial(self._lowering.lower, v=prefilled)
        self._calls = plan(graph.step, graph.results(self._inspect), bind)
        self._forward = self._program(self._calls)
        self._losses = [node.output for node in graph.losses]
        self._loss_calls = [] if graph.training else plan(graph.losses, self._losses, bind)
        if self._inspect:
            self._given = prefilled

    def _program(self, calls: list[Call]) -> Forward:
        return compile_calls(self._graph.step, calls) if self._compiled else partial(execute, calls)

    def _prefill(self) -> Values:
        graph = self._graph
        pasts = [each for node in graph.step for each in node.op.pasts()]
        results = [node.output for node in graph.prefill] if self._inspect else pasts
        calls = plan(graph.prefill, results, partial(self._lowering.lower, v=self._given))
        with torch.no_grad():
            return execute(calls, self._given)

    def _prepare_training(self) -> None:
        graph = self._graph
        self._optimizer = make_optimizer(
            graph.optimizer, self._weights, graph.learning_rate, self._compiled, self._capturable
        )
        self._loss_scale = graph.loss_scale
        # A timed step drops its logits, so the checksum needs a second program. It compiles at its first use.
        self._forward_with_logits = (
            self._forward if self._inspect else self._program(keeping(self._calls, graph.logits))
        )
        dtype = DTYPES[graph.precision]
        mixed = dtype != torch.float32
        self._autocast = partial(torch.autocast, self._device.type, dtype) if mixed else nullcontext

    def _warm_up(self) -> None:
        """One step that changes nothing, so that compiling and tuning belong to loading."""
        if not self._graph.training:
            self._launch(1)
            self._synchronize()
            return
        self._differentiate(self._forward)
        for weight in self._weights:
            weight.grad.zero_()  # no optimizer moves a weight for a first gradient of zero
        self._optimizer.step()
        self._optimizer.restart()
        self._synchronize()

    def _capture(self) -> None:
        # A tensor that is freed during the capture keeps its memory reserved beside the graph's.
        kept = {each: value for each, value in self._last.items() if self._inspect or each in self._losses}
        self._free_last_pass()
        try:
            self._captured = cuda_graph.capture(self._step)
        finally:
            self._free_last_pass()
            self._last = kept

    def _free_last_pass(self) -> None:
        for weight in self._weights:
            weight.grad = None
        self._last = {}

    def _differentiate(self, forward: Forward) -> None:
        # Gradients are freed here, as by zero_grad(). If freed after the update, malloc would return their
        # pages.
        self._free_last_pass()
        run = partial(forward, self._given)
        with self._autocast():
            self._last = self._parallel.forward(run) if self._parallel else run()
        loss = reduce(torch.add, [self._last[each] for each in self._losses])
        factor = self._loss_scale * self._graph.ranks
        (loss if factor == 1 else loss * factor).backward()
        if self._loss_scale != 1:
            torch._foreach_mul_([weight.grad for weight in self._weights], 1 / self._loss_scale)

    def _infer(self, forward: Forward, steps: int) -> None:
        with torch.no_grad() if self._compiled else torch.inference_mode():
            for _ in range(steps):
                self._last = {}
                self._last = forward(self._given)

    def _launch(self, steps: int) -> None:
        if self._graph.training:
            for _ in range(steps):
                self._differentiate(self._forward)
                self._optimizer.step()
        else:
            self._infer(self._forward, steps)

    def _step(self) -> Values:
        self._launch(1)
        return self._last

    def summary(self) -> Json:
        graph = self._graph
        notes = host.emulation_notes(graph.precision) if self._device.type == "cpu" else []
        return {"memory_bytes": self._memory_bytes, "notes": notes + sorted(self._notes)}

    def join(self) -> str:
        self._parallel = DataParallel(self._weights, self._device)
        for _ in range(2):  # it rebuilds its buckets in the second pass
            self._warm_up()
        return self._parallel.library()

    def weights_digests(self) -> list[str]:
        return [digest(weight.detach().cpu().numpy() for weight in self._weights)]

    def run(self, steps: int, portion: Portion = "step") -> None:
        if self._parallel and portion == "reductions":
            for _ in range(steps):
                self._parallel.reduce_alone()
        else:
            with (
                self._parallel.reducing(portion != "without_reductions") if self._parallel else nullcontext()
            ):
                self._feed_and_compute(self._feeder, steps, portion) if self._feeder else self._compute(steps)
        self._synchronize()

    def _feed_and_compute(self, feeder: Feeder, steps: int, portion: Portion) -> None:
        for _ in range(steps):
            feeder.begin_step(copies=portion != "without_feed", converts=portion != "feed")
            self._compute(0 if portion == "feed" else 1)
            feeder.end_step()

    def _compute(self, steps: int) -> None:
        if self._captured is None:
            self._launch(steps)
        else:
            for _ in range(steps):
                self._captured.graph.replay()
            self._last = self._captured.results

    def _last_values(self) -> Values:
        with torch.inference_mode():
            return execute(self._loss_calls, self._last)

    def _checksum(self) -> list[float]:
        graph = self._graph
        logits = [self._last[each] for each in graph.logits]
        return checksum_of(logits, graph.seed, graph.rank, graph.ranks, graph.batch_axis)

    def loss(self) -> Reading:
        values = self._last_values()
        loss = sum(float(values[each].detach()) for each in self._losses)
        return Reading(loss, None if self._graph.training else self._checksum())

    def gradient_norm(self) -> Reading:
        if not self._graph.training:
            raise RuntimeError("only training has gradients")
        if self._captured is None:
            return self._gradient_pass()
        # The graph keeps a whole step's memory, and this pass needs as much again.
        self._captured = None
        self._free_last_pass()
        self._runtime.empty_cache()
        reading = self._gradient_pass()
        self._capture()
        return reading

    def _gradient_pass(self) -> Reading:
        with unpinned() if self._compiled else nullcontext():  # compilers inherit this thread's cores
            self._differentiate(self._forward_with_logits)
        norms = [torch.linalg.vector_norm(weight.grad.cpu(), dtype=torch.float64) for weight in self._weights]
        if self._inspect:
            self._gradients = {each: self._given[each].grad for each in self._graph.with_role("parameter")}
        return Reading(math.hypot(*map(float, norms)), self._checksum())

    def read(self, tensor: TensorId, gradient: bool) -> list[float]:
        if not self._inspect:
            raise RuntimeError("the model was loaded without `inspect`")
        value = (self._gradients if gradient else self._last_values())[tensor]
        return list(value.detach().float().flatten().tolist())

    def profile(self, steps: int) -> list[Json]:
        if self._compiled:
            raise UnsupportedError("torch.compile fuses kernels across nodes, so it gives no time by node")
        watch = Stopwatch(self._synchronize)
        places = {node.output: (node.place, node.op.name) for node in self._graph.nodes}
        forward = partial(execute, [watch.watch(call, *places[call.output]) for call in self._calls])
        for _ in range(steps):
            if self._feeder:
                watch.mark(None, "feed", "copy_")
                self._feeder.begin_step()
                self._feeder.end_step()
            if self._graph.training:
                self._differentiate(forward)
                watch.mark(None, "update", self._graph.optimizer)
                self._optimizer.step()
            else:
                self._infer(forward, 1)
            watch.stop()
        return watch.kernels(steps)
