"""A graph as pure functions, which know nothing of a device."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from ..graph import Graph
from ..heads import KeysShape
from ..ops import TensorId
from ..quantise import InputScales, power_of_two_scale
from ..seeded import seeded_blocks
from .kernels import Caches, Trace, Values, length_axis, ops_of
from .layout import DTYPES, stored_axes
from .optimizers import FIRST_SLOTS, Slots, descent


class State(NamedTuple):
    """What a step changes. It is donated, so each step works in place and waits for the one before."""

    steps: Array
    weights: Values  # in training; otherwise they are among the fixed values
    slots: dict[TensorId, Slots]
    caches: Caches


class Program:
    """`fixed` values are arguments and never constants, or XLA would compute with them at compile time."""

    def __init__(
        self,
        graph: Graph,
        inspect: bool = False,
        cudnn_attention: bool = False,
        input_scales: InputScales | None = None,
    ) -> None:
        self.graph = graph
        ops = ops_of(graph.nodes)
        self.axes = stored_axes(graph, (op.preferred_axes() for op in ops))
        self.trained = graph.with_role("parameter") if graph.training else []
        packed = [op.packed(graph) for op in ops]
        ids = map(TensorId, count(len(graph.tensors)))
        self._packed_ids = {
            each: [next(ids) for _ in each.specs(graph)] for of_op in packed for each in of_op
        }
        uses = Counter(each for op in ops for each in op.operands())
        packings = Counter(weight for of_op in packed for weight in {each.weight for each in of_op})
        elsewhere = {
            *self.trained,
            *(each for each in packings if packings[each] == uses[each] and not inspect),
        }
        self.fixed = [each for each in graph.given(inspect) if each not in elsewhere]
        self._caches = [(op, shape) for op in ops_of(graph.step) if (shape := op.cache_shape(graph))]
        self._input_scales = input_scales or {}
        self._inspect = inspect
        self._cudnn_attention = cudnn_attention

    def stored_type(self, tensor: TensorId) -> np.dtype:
        """Training keeps fp32 weights, and rounds them in each step. Inference rounds them once."""
        role = self.graph.tensors[tensor].role
        if role == "indices":
            return np.dtype(np.int32)
        return np.dtype(
            np.float32 if role == "parameter" and self.graph.training else DTYPES[self.graph.precision]
        )

    def stored(self, tensor: TensorId) -> np.ndarray:
        value = np.empty(self.shape_spec(tensor).shape, self.stored_type(tensor))
        self._fill_seeded(value.transpose(np.argsort(self.axes[tensor])), tensor)
        return value

    def fixed_values(self, place: Callable[[np.ndarray], Array]) -> Values:
        values = {each: place(self.stored(each)) for each in self.fixed}
        for packed, ids in self._packed_ids.items():
            values |= zip(ids, map(place, packed.values(self.graph)), strict=True)
        return values

    def _fill_seeded(self, target: np.ndarray, tensor: TensorId) -> None:
        for rows, block in seeded_blocks(self.graph.tensors[tensor], self.graph.seed):
            target[rows] = block

    def _cache_spec(self, keys_shape: KeysShape) -> jax.ShapeDtypeStruct:
        batch, heads, length, size = keys_shape
        shape = [batch, heads, size]
        shape.insert(length_axis(self._cudnn_attention), length)
        return jax.ShapeDtypeStruct(shape, DTYPES[self.graph.precision])

    def _first_cache(self, shape: KeysShape, past: TensorId | None) -> np.ndarray:
        """The keys or the values: seeded as `past` before the last position, and otherwise zeros."""
        cache = np.zeros(shape, DTYPES[self.graph.precision])
        if past is not None:
            self._fill_seeded(cache.reshape(-1, *cache.shape[2:])[:, :-1], past)
        return np.ascontiguousarray(cache.swapaxes(2, length_axis(self._cudnn_attention)))

    def shape_spec(self, tensor: TensorId) -> jax.ShapeDtypeStruct:
        shape = self.graph.tensors[tensor].shape
        return jax.ShapeDtypeStruct([shape[axis] for axis in self.axes[tensor]], self.stored_type(tensor))

    def shape_specs(self) -> tuple[State, Values]:
        """The arguments of a step as shapes and types, which is all that compiling it takes."""
        fixed = {each: self.shape_spec(each) for each in self.fixed}
        for packed, ids in self._packed_ids.items():
            fixed |= zip(ids, packed.specs(self.graph), strict=True)
        weights = {each: self.shape_spec(each) for each in self.trained}
        slots = {each: (weights[each],) * len(FIRST_SLOTS[self.graph.optimizer]) for each in weights}
        caches, _ = jax.eval_shape(self.prefill, fixed)
        caches = caches | {op.operands()[0]: (self._cache_spec(shape),) * 2 for op, shape in self._caches}
        return State(jax.ShapeDtypeStruct((), np.int32), weights, slots, caches), fixed

    def first_state(self, prefilled: Caches, place: Callable[[np.ndarray], Array]) -> State:
        """Made on the host, as XLA would compile a kernel for every tensor that it fills."""
        weights = {each: place(self.stored(each)) for each in self.trained}
        starts = FIRST_SLOTS[self.graph.optimizer]
        slots = {
            each: tuple(place(np.full(weight.shape, start, np.float32)) for start in starts)
            for each, weight in weights.items()
        }
        caches = dict(prefilled)
        for op, shape in self._caches:
            keys, values = (place(self._first_cache(shape, past)) for past in op.seeded() or (None, None))
            caches[op.operands()[0]] = keys, values
        return State(place(np.zeros((), np.int32)), weights, slots, caches)

    def _trace(self, values: Values, caches: Caches) -> Trace:
        return Trace(
            self.graph,
            self.axes,
            self._packed_ids,
            dict(values),
            self._cudnn_attention,
            dict(caches),
            self._input_scales,
        )

    def largest_magnitudes(self, tensors: list[TensorId], fixed: Values, caches: Caches) -> Values:
        """Of some tensors, in the prefill and one step."""
        trace = self._trace(fixed, caches)
        values = trace.run(self.graph.prefill + self.graph.step) | trace.largest_inner
        return {each: abs(values[each]).max() for each in tensors}

    def prefill(self, fixed: Values) -> tuple[Caches, Values]:
        """The caches that are computed at load and, under `inspect`, the prefill's outputs."""
        graph = self.graph
        trace = self._trace(fixed, {})
        values = trace.run(graph.prefill)
        caches = {
            op.operands()[0]: cache for op in ops_of(graph.step) if (cache := op.prefilled_cache(trace))
        }
        return caches, {node.output: values[node.output] for node in graph.prefill if self._inspect}

    def _forward(
        self, values: Values, caches: Caches, kept: Sequence[TensorId] = ()
    ) -> tuple[Values, Caches]:
        trace = self._trace(values, caches)
        outputs = trace.run(self.graph.step)
        return {each: outputs[each] for each in (*self.graph.results(self._inspect), *kept)}, trace.caches

    def gradients(
        self, weights: Values, fixed: Values, kept: Sequence[TensorId] = ()
    ) -> tuple[Values, Values]:
        """The unscaled gradients, and the forward pass's results with the `kept` tensors among them."""
        scale = self.graph.loss_scale

        def scaled_loss(weights: Values) -> tuple[Array, Values]:
            results, _ = self._forward(fixed | weights, {}, kept)
            return scale * sum(results[node.output] for node in self.graph.losses), results

        gradients, results = jax.grad(scaled_loss, has_aux=True)(weights)
        return {each: g if scale == 1 else g / scale for each, g in gradients.items()}, results

    def step(self, state: State, fixed: Values) -> tuple[State, Values]:
        graph = self.graph
        steps = state.steps + 1
        if not graph.training:
            results, caches = self._forward(fixed, state.caches)
            return state._replace(steps=steps, caches=caches), results
        gradients, results = self.gradients(state.weights, fixed)
        weights, slots = {}, {}
        for each, g in gradients.items():
            change, slots[each] = descent(graph.optimizer, graph.learning_rate, steps, g, state.slots[each])
            weights[each] = state.weights[each] - change
        return State(steps, weights, slots, {}), results

    def stored_batch(self, batch: Values) -> Values:
        """A batch from the host, in the stored layouts and types."""
        return {
            each: value.transpose(self.axes[each]).astype(self.stored_type(each))
            for each, value in batch.items()
        }

    def fed_step(self, state: State, fixed: Values, batch: Values) -> tuple[State, Values]:
        return self.step(state, fixed | self.stored_batch(batch))

    def losses(self, values: Values) -> Values:
        """For the modes whose step ends at the logits."""
        outputs = self._trace(values, {}).run(self.graph.losses)
        return {node.output: outputs[node.output] for node in self.graph.losses}


def calibrate(graph: Graph, place: Callable[[np.ndarray], Array]) -> InputScales:
    """Runs one unquantised pass."""
    program = Program(replace(graph, quantised=None))
    fixed = program.fixed_values(place)
    caches = program.first_state(jax.jit(program.prefill)(fixed)[0], place).caches
    inputs = [each.input for node in graph.nodes for each in graph.quantised_matmuls(node.op)]
    largest = jax.jit(partial(program.largest_magnitudes, inputs))(fixed, caches)
    return {each: power_of_two_scale(graph.quantised, float(value)) for each, value in largest.items()}
