"""A network as a timed step."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ... import host
from ...errors import ModelError, UnsupportedError
from ...graph import Graph
from ...ops import TensorId
from ...protocol import Json, Portion, Reading
from ...source import Source
from .. import cuda_graph
from ..kernels import DTYPES, Values
from ..model import checksum_of, peak_memory_bytes
from ..optimizers import Fused, Optimizer, make_optimizer
from ..profile import Stopwatch
from .network import Loss, outputs_of
from .profile import OpTimer
from .seeding import WithoutDropout, generator_states, seeded_draws
from .work import Work, build, count_params, locating_errors

Forward = Callable[[], list[Tensor]]
Program = tuple[Forward, Callable[[list[Tensor]], Tensor]]  # the outputs, and their loss


class SourceModel:
    """A network that draws random numbers takes the fingerprint's steps eagerly, with seeded numbers and
    without dropout. Its later steps, which are the timed ones, are its own."""

    def __init__(
        self, source: Source, graph: Graph, device: torch.device, compiled: bool, work: Work
    ) -> None:
        self._source, self._graph, self._device, self._work = source, graph, device, work
        self._compiled = compiled
        self._runtime = torch.get_device_module(device)
        self._capturable = compiled and cuda_graph.applies(device)
        if self._capturable:
            cuda_graph.leave_default_stream()
        self._network = build(source, graph, device)
        self._notes = self._network.notes
        self._autocast: Callable[[], AbstractContextManager[Any]] = nullcontext
        self._weights: list[Tensor] = []
        self._last: list[Tensor] = []  # the last step's loss in training, and otherwise its outputs
        self._captured: cuda_graph.CapturedStep | None = None
        self._seeded_steps = 0  # that are still to come

        with self._keeping_state():
            self._prepare()
        if compiled:
            self._warm_up()  # the compiler's tuning may draw random numbers too
        states = generator_states(device)
        self._warm_up()
        if generator_states(device) != states:
            self._seeded_steps = 3 if graph.training else 1
            self._notes.append(
                "it draws random numbers, so its fingerprint is of eager steps without dropout"
            )
        self._memory_bytes = peak_memory_bytes(self._runtime, self._warm_up)
        if graph.training:
            self._first_gradient = self._gradient_pass()  # now, as a CUDA graph would hold the memory for it
        if self._capturable:
            self._capture()

    @contextmanager
    def _keeping_state(self) -> Iterator[None]:
        """Undoes what untimed passes do to buffers, such as a batch norm's, and to the inputs."""
        saved = [(each, each.to("cpu", copy=True)) for each in self._network.state()]
        yield
        with torch.no_grad():
            for tensor, value in saved:
                if not torch.equal(tensor.cpu(), value):
                    tensor.copy_(value)

    def _first_outputs(self) -> list[Tensor]:
        """From an eager pass, so that a mistake in the module is not reported by the compiler."""
        is_lazy = count_params(self._network) is None  # it draws its weights now
        with torch.no_grad(), seeded_draws(self._graph.seed) if is_lazy else nullcontext(), self._autocast():
            self._network.rewind()
            return self._network.forward()

    def _prepare(self) -> None:
        graph, network, dtype = self._graph, self._network, DTYPES[self._graph.precision]
        autocast = partial(torch.autocast, self._device.type, dtype)
        if graph.training and dtype != torch.float32:
            self._autocast = autocast
        try:
            outputs = self._first_outputs()
        except RuntimeError as error:
            if graph.training or dtype == torch.float32 or "type" not in str(error).lower():
                raise
            self._autocast = autocast
            outputs = self._first_outputs()
            self._notes.append("it runs under autocast, as it makes fp32 tensors of its own")
        self._loss = Loss(outputs, network.has_logits, graph.seed)
        del outputs
        self._eager: Program = network.forward, self._loss
        self._timed = self._eager
        if self._compiled:
            compiler = partial(torch.compile, dynamic=False)
            self._timed = partial(outputs_of, compiler(network.call)), compiler(self._loss.__call__)
        if graph.training:
            self._prepare_training()
        if not self._work.has_step:
            self._work.add_weights(network, graph)
            # The counter cannot follow every op, and the warm-up reports any error of the module's own.
            with suppress(Exception), nullcontext() if graph.training else self._autocast():
                self._work.add_step(network, graph)

    def _prepare_training(self) -> None:
        graph = self._graph
        self._weights = [each for each in self._network.module.parameters() if each.requires_grad]
        if not self._weights:
            raise ModelError("the module has no parameter to train; set mode to infer")
        self._loss_scale = self._loss.fp16_scale() if graph.precision == "fp16" else 1
        self._optimizer: Optimizer
        if not any(getattr(each, "sparse", False) is True for each in self._network.module.modules()):
            self._optimizer = make_optimizer(
                graph.optimizer, self._weights, graph.learning_rate, self._compiled, self._capturable
            )
        elif graph.optimizer == "sgd":
            self._optimizer = Fused(torch.optim.SGD(self._weights, graph.learning_rate))
        else:
            raise UnsupportedError(f"{graph.optimizer} takes no sparse gradients; set optimizer to sgd")

    def _warm_up(self) -> None:
        """One step that changes nothing, so that compiling and tuning belong to loading."""
        with self._keeping_state():
            if not self._graph.training:
                return self._launch(self._timed, 1)
            self._differentiate(self._timed)
            for weight in self._weights:  # no optimizer moves a weight for a first gradient of zero
                if weight.grad is not None:
                    weight.grad.zero_()
                elif self._graph.optimizer == "momentum":  # fused, it needs a state for all weights or none
                    weight.grad = torch.zeros_like(weight)
            self._optimizer.step()
            self._optimizer.restart()

    def _gradient_pass(self) -> Reading:
        seeded = self._seeded_steps > 0
        with self._keeping_state(), self._seeded() if seeded else nullcontext():
            outputs = self._differentiate(self._eager if seeded else self._timed, keep_outputs=True)
        gradients = [each.grad for each in self._weights if each.grad is not None]
        values = (each.coalesce().values() if each.is_sparse else each for each in gradients)
        norms = [float(torch.linalg.vector_norm(each.cpu(), dtype=torch.float64)) for each in values]
        return Reading(math.hypot(*norms), self._checksum(outputs))

    def _capture(self) -> None:
        def step() -> Values:
            self._launch(self._timed, 1)
            return {TensorId(place): each for place, each in enumerate(self._last)}

        self._free_last_pass()
        try:
            self._captured = cuda_graph.capture(step)
        except cuda_graph.CaptureError as error:
            self._notes.append(f"no CUDA graph: {error}")
        self._free_last_pass()

    def _free_last_pass(self) -> None:
        for weight in self._weights:
            weight.grad = None
        self._last = []

    @contextmanager
    def _seeded(self) -> Iterator[None]:
        with seeded_draws(self._graph.seed), WithoutDropout():
            yield

    def _differentiate(self, program: Program, keep_outputs: bool = False) -> list[Tensor]:
        self._free_last_pass()
        with self._autocast():
            outputs = program[0]()
            loss = program[1](outputs)
        outputs = outputs if keep_outputs else []
        # Tensor.backward() would suspend WithoutDropout, which a checkpoint's recomputation needs too.
        torch.autograd.backward(loss if self._loss_scale == 1 else loss * self._loss_scale)
        if self._loss_scale != 1:
            gradients = [each.grad for each in self._weights if each.grad is not None]
            torch._foreach_mul_(gradients, 1 / self._loss_scale)
        self._last = [loss.detach()]
        return outputs

    def _launch(self, program: Program, steps: int) -> None:
        if self._graph.training:
            for _ in range(steps):
                self._differentiate(program)
                self._optimizer.step()
            return
        forward, rewind = program[0], self._network.rewind
        with torch.no_grad() if self._compiled else torch.inference_mode(), self._autocast():
            for _ in range(steps):
                self._last = []
                rewind()
                self._last = forward()

    def run(self, steps: int, portion: Portion = "step") -> None:
        with locating_errors(self._source):
            while self._seeded_steps and steps:
                with self._seeded():
                    self._launch(self._eager, 1)
                self._seeded_steps, steps = self._seeded_steps - 1, steps - 1
            if self._captured is None:
                self._launch(self._timed, steps)
            elif steps:
                for _ in range(steps):
                    self._captured.graph.replay()
                self._last = list(self._captured.results.values())
            self._runtime.synchronize()

    def summary(self) -> Json:
        notes = host.emulation_notes(self._graph.precision) if self._device.type == "cpu" else []
        if self._compiled and torch._dynamo.utils.counters["graph_break"]:
            notes.append("torch.compile leaves parts of it to run eagerly")
        return {
            "memory_bytes": self._memory_bytes,
            "params": self._work.params,
            "step_flops": self._work.step_flops,
            "notes": notes + self._work.notes + self._notes,
        }

    def _checksum(self, outputs: list[Tensor]) -> list[float]:
        return checksum_of([torch.atleast_1d(each) for each in outputs], self._graph.seed)

    def loss(self) -> Reading:
        if self._graph.training:
            return Reading(float(self._last[0]))
        with torch.inference_mode():
            return Reading(float(self._loss(self._last)), self._checksum(self._last))

    def gradient_norm(self) -> Reading:
        """Of the first step."""
        if not self._graph.training:
            raise RuntimeError("only training has gradients")
        return self._first_gradient

    def profile(self, steps: int) -> list[Json]:
        if self._compiled:
            raise UnsupportedError("torch.compile fuses kernels across ops, so it gives no time by op")
        watch = Stopwatch(self._runtime.synchronize)
        for _ in range(steps):
            with OpTimer(watch):
                self._differentiate(self._eager) if self._graph.training else self._launch(self._eager, 1)
            if self._graph.training:
                watch.mark(None, "update", self._graph.optimizer)
                self._optimizer.step()
                watch.stop()
        return watch.kernels(steps)

    def join(self) -> str:
        raise UnsupportedError(f"{self._source.model} has no ranks")

    def weights_digests(self) -> list[str]:
        raise UnsupportedError(f"{self._source.model} has no ranks")

    def read(self, tensor: TensorId, gradient: bool) -> list[float]:
        raise UnsupportedError(f"{self._source.model} has no graph whose tensors could be read")
