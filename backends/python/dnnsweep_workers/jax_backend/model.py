"""A graph as one compiled JAX step, on one device or sharded over several."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import cast

import jax
import jaxlib
import numpy as np

from .. import host
from ..batch import fed_tensors, rank_share
from ..checksum import checksum, digest
from ..errors import UnsupportedError, message_of, status_of
from ..graph import Graph
from ..ops import TensorId
from ..protocol import Json, Portion, Reading
from ..quantise import InputScales
from .feed import Feeder
from .kernels import Caches, Values, ops_of
from .program import Program, calibrate
from .sharded import ShardedProgram


class JaxModel:
    def __init__(
        self,
        graph: Graph,
        device: jax.Device,
        inspect: bool,
        host_memory_bytes: int | None,
        ampere: bool,
        others: Sequence[jax.Device] = (),
    ) -> None:
        """`host_memory_bytes` bounds a model in the host's memory. `ampere` includes later NVIDIA GPUs.

        `others` are the devices of the ranks after the first.
        """
        self._devices = [device, *others]
        if host_memory_bytes is not None:
            host_memory_bytes //= graph.ranks
        self._inspect = inspect
        self._notes = host.emulation_notes(graph.precision) if device.platform == "cpu" else []
        self._last: Values = {}  # what the last pass left
        self._gradients: Values = {}

        host.require_memory(rank_share(graph, 0).least_bytes, host_memory_bytes)
        fed = fed_tensors(graph, device.platform == "cpu")
        sharding: jax.sharding.Sharding = jax.sharding.SingleDeviceSharding(device)
        if others:
            sharding = ShardedProgram(graph, self._devices).by_batch
        self._feeder = Feeder(graph, fed, sharding, device.platform == "cpu") if fed else None
        # On the CPU an array that shared NumPy's memory could not be donated.
        place = partial(jax.device_put, device=device, may_alias=False)
        self._input_scales: InputScales = {}
        if graph.quantised:
            host.require_memory(replace(graph, quantised=None).least_bytes, host_memory_bytes)
            self._input_scales = calibrate(graph, place)
        if not (ampere and self._compile_with_cudnn_attention(graph)):
            self._compile(graph, cudnn_attention=False)
        program = self._program
        self._losses = jax.jit(program.losses)
        self._differentiate = jax.jit(partial(program.gradients, kept=graph.logits))
        self._memory_bytes = _peak_bytes(self._step)
        host.require_memory(self._memory_bytes or 0, host_memory_bytes)

        if isinstance(program, ShardedProgram):
            self._fixed = program.fixed_values(partial(place, device=program.by_batch))
            place = partial(place, device=program.replicated)
        else:
            self._fixed = program.fixed_values(place)
        caches: Caches = {}
        self._prefilled: Values = {}
        if self._prefill is not None:
            host.require_memory(_peak_bytes(self._prefill) or 0, host_memory_bytes)
            caches, self._prefilled = self._prefill(self._fixed)
        self._state = program.first_state(caches, place)
        jax.block_until_ready((self._state, self._fixed))

    def _batch(self) -> Values:
        return self._feeder.batch if self._feeder else {}

    def _compiled_step(self, program: Program) -> jax.stages.Compiled:
        # The experts without tokens are unused, and belong to the memory of the model.
        step = jax.jit(program.fed_step, donate_argnums=0, keep_unused=True)
        return step.lower(*program.shape_specs(), self._batch()).compile()

    def _compile(self, graph: Graph, cudnn_attention: bool) -> None:
        program = self._program = (
            ShardedProgram(graph, self._devices, cudnn_attention)
            if graph.ranks > 1
            else Program(graph, self._inspect, cudnn_attention, self._input_scales)
        )
        fixed = program.shape_specs()[1]
        self._step = self._compiled_step(program)
        prefilled_caches, _ = jax.eval_shape(program.prefill, fixed)
        self._prefill = jax.jit(program.prefill).lower(fixed).compile() if prefilled_caches else None

    def _compile_with_cudnn_attention(self, graph: Graph) -> bool:
        """JAX refuses some shapes as it traces, and cuDNN others as XLA compiles."""
        attends = any(op.attends for op in ops_of(graph.nodes))
        if not attends or graph.precision not in ("bf16", "fp16"):
            return False
        try:
            self._compile(graph, cudnn_attention=True)
        except Exception as error:
            if status_of(error) == "out_of_memory":
                raise
            self._notes.append(f"attention is not fused: {message_of(error)}")
            return False
        return True

    def summary(self) -> Json:
        return {"memory_bytes": self._memory_bytes, "notes": self._notes}

    def join(self) -> str:
        return f"XLA of jaxlib {jaxlib.__version__}"

    def weights_digests(self) -> list[str]:
        weights = self._state.weights.values()
        return [
            digest(np.asarray(weight.addressable_data(rank)) for weight in weights)
            for rank in range(len(self._devices))
        ]

    @cached_property
    def _step_without_reductions(self) -> jax.stages.Compiled:
        return self._compiled_step(cast(ShardedProgram, self._program).without_reductions())

    @cached_property
    def _reduce(self) -> Callable[[Values], Values]:
        return cast(
            Callable[[Values], Values], jax.jit(cast(ShardedProgram, self._program).reduce, donate_argnums=0)
        )

    def run(self, steps: int, portion: Portion = "step") -> None:
        step = self._step_without_reductions if portion == "without_reductions" else self._step
        feeder = self._feeder if portion not in ("without_feed", "reductions") else None
        batch = self._batch()
        # XLA's CPU devices can deadlock in an all-reduce when many steps are queued.
        waits = len(self._devices) > 1 and self._devices[0].platform == "cpu"
        for _ in range(steps):
            if feeder:
                feeder.advance(feeder.batch if portion == "feed" else self._last)
                batch = feeder.batch
            if portion == "reductions":
                self._state = self._state._replace(weights=self._reduce(self._state.weights))
            elif portion != "feed":
                self._state, self._last = step(self._state, self._fixed, batch)
            if waits:
                self._wait(portion)
        self._wait(portion)
        if feeder:
            feeder.wait()

    def _wait(self, portion: Portion) -> None:
        jax.block_until_ready(
            (self._state.weights if portion == "reductions" else self._state.steps, self._last)
        )

    def _last_values(self) -> Values:
        if not self._last:
            raise RuntimeError("no step has run")
        values = self._fixed | self._program.stored_batch(self._batch()) | self._last
        return values if self._program.graph.training else values | self._losses(values)

    def _logical(self, values: Values, tensor: TensorId) -> np.ndarray:
        """On the CPU this is a view of the array's own memory."""
        return np.atleast_1d(np.asarray(values[tensor])).transpose(np.argsort(self._program.axes[tensor]))

    def _checksum(self, values: Values) -> list[float]:
        graph = self._program.graph
        return checksum((self._logical(values, each) for each in graph.logits), graph.seed, np.asarray)

    def loss(self) -> Reading:
        graph = self._program.graph
        values = self._last_values()
        loss = sum(float(values[node.output]) for node in graph.losses)
        return Reading(loss, None if graph.training else self._checksum(values))

    def gradient_norm(self) -> Reading:
        if not self._program.graph.training:
            raise RuntimeError("only training has gradients")
        gradients, self._last = self._differentiate(self._state.weights, self._fixed)
        if self._inspect:
            self._gradients = gradients
        squares = sum(np.square(np.asarray(g), dtype=np.float64).sum() for g in gradients.values())
        return Reading(math.sqrt(squares), self._checksum(self._last))

    def read(self, tensor: TensorId, gradient: bool) -> list[float]:
        if not self._inspect:
            raise RuntimeError("the model was loaded without `inspect`")
        values = self._gradients if gradient else self._fixed | self._prefilled | self._state.weights
        value = self._logical(values if tensor in values else self._last_values(), tensor)
        return list(value.astype(np.float32).ravel().tolist())

    def profile(self, steps: int) -> list[Json]:
        raise UnsupportedError("XLA fuses kernels across nodes, so it gives no time by node")


def _peak_bytes(compiled: jax.stages.Compiled) -> int | None:
    """XLA plans every buffer of a program when it compiles it."""
    plan = compiled.memory_analysis()
    if plan is None:
        return None
    held = plan.argument_size_in_bytes + plan.output_size_in_bytes - plan.alias_size_in_bytes
    return int(held + plan.temp_size_in_bytes)
