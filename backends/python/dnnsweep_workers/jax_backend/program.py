"""A graph as pure functions, which know nothing of a device."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from ..graph import Graph
from ..ops import CachedAttention, GroupedAttention, GroupedCachedAttention, GroupedHeads, TensorId
from ..quantise import InputScales, power_of_two_scale, quantised_blocks
from ..seeded import seeded_blocks
from .kernels import DTYPES, EIGHT_BIT_DTYPES, Caches, EightBitIds, Trace, Values, length_axis, make_cache
from .layout import stored_axes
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
        self.axes = stored_axes(graph)
        self.trained = graph.with_role("parameter") if graph.training else []
        self.fixed = [each for each in graph.given(inspect) if each not in self.trained]
        self._grouped_caches: list[GroupedHeads] = [
            op
            for op in (node.op for node in graph.step)
            if isinstance(op, GroupedCachedAttention)
            or (isinstance(op, GroupedAttention) and op.writes_cache)
        ]
        self._quantised = sorted({op.weight for op in graph.quantised_ops})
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

    def _eight_bit_specs(self, weight: TensorId) -> tuple[jax.ShapeDtypeStruct, jax.ShapeDtypeStruct]:
        """Of the elements, which are [in, out] or HWIO, and of their scales."""
        outputs, inputs, *window = self.graph.tensors[weight].shape
        elements = jax.ShapeDtypeStruct(
            [*window, inputs, outputs], EIGHT_BIT_DTYPES[str(self.graph.quantised)]
        )
        return elements, jax.ShapeDtypeStruct([outputs], np.float32)

    def fixed_values(self, place: Callable[[np.ndarray], Array]) -> Values:
        values = {each: place(self.stored(each)) for each in self.fixed}
        for weight in self._quantised:
            elements, scales = (np.empty(spec.shape, spec.dtype) for spec in self._eight_bit_specs(weight))
            logical = np.moveaxis(elements, (-1, -2), (0, 1))
            for rows, block, of_rows in quantised_blocks(self.graph, weight):
                logical[rows], scales[rows] = block, of_rows[:, 0]
            values |= zip(EightBitIds.of(self.graph, weight), (place(elements), place(scales)), strict=True)
        return values

    def _fill_seeded(self, target: np.ndarray, tensor: TensorId) -> None:
        for rows, block in seeded_blocks(self.graph.tensors[tensor], self.graph.seed):
            target[rows] = block

    def _cache_spec(self, op: GroupedHeads) -> jax.ShapeDtypeStruct:
        batch, heads, length, size = self.graph.keys_shape(op)
        shape = [batch, heads, size]
        shape.insert(length_axis(self._cudnn_attention), length)
        return jax.ShapeDtypeStruct(shape, DTYPES[self.graph.precision])

    def _first_cache(self, op: GroupedHeads, past: TensorId | None) -> np.ndarray:
        """The keys or the values: seeded as `past` before the last position, and otherwise zeros."""
        cache = np.zeros(self.graph.keys_shape(op), DTYPES[self.graph.precision])
        if past is not None:
            self._fill_seeded(cache.reshape(-1, *cache.shape[2:])[:, :-1], past)
        return np.ascontiguousarray(cache.swapaxes(2, length_axis(self._cudnn_attention)))

    def shape_spec(self, tensor: TensorId) -> jax.ShapeDtypeStruct:
        shape = self.graph.tensors[tensor].shape
        return jax.ShapeDtypeStruct([shape[axis] for axis in self.axes[tensor]], self.stored_type(tensor))

    def shape_specs(self) -> tuple[State, Values]:
        """The arguments of a step as shapes and types, which is all that compiling it takes."""
        fixed = {each: self.shape_spec(each) for each in self.fixed}
        for weight in self._quantised:
            fixed |= zip(EightBitIds.of(self.graph, weight), self._eight_bit_specs(weight), strict=True)
        weights = {each: self.shape_spec(each) for each in self.trained}
        slots = {each: (weights[each],) * len(FIRST_SLOTS[self.graph.optimizer]) for each in weights}
        caches, _ = jax.eval_shape(self.prefill, fixed)
        caches = caches | {op.input: (self._cache_spec(op),) * 2 for op in self._grouped_caches}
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
        for op in self._grouped_caches:
            keys, values = (op.keys, op.values) if isinstance(op, GroupedCachedAttention) else (None, None)
            caches[op.input] = place(self._first_cache(op, keys)), place(self._first_cache(op, values))
        return State(place(np.zeros((), np.int32)), weights, slots, caches)

    def _trace(self, values: Values, caches: Caches) -> Trace:
        return Trace(
            self.graph, self.axes, dict(values), self._cudnn_attention, dict(caches), self._input_scales
        )

    def largest_magnitudes(self, tensors: list[TensorId], fixed: Values, caches: Caches) -> Values:
        """Of some tensors, in the prefill and one step."""
        values = self._trace(fixed, caches).run(self.graph.prefill + self.graph.step)
        return {each: abs(values[each]).max() for each in tensors}

    def prefill(self, fixed: Values) -> tuple[Caches, Values]:
        """The caches that are computed at load and, under `inspect`, the prefill's outputs."""
        graph = self.graph
        trace = self._trace(fixed, {})
        values = trace.run(graph.prefill)
        caches = {
            n.op.input: make_cache(n.op, trace) for n in graph.step if isinstance(n.op, CachedAttention)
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
    inputs = [op.input for op in graph.quantised_ops]
    largest = jax.jit(partial(program.largest_magnitudes, inputs))(fixed, caches)
    return {each: power_of_two_scale(graph.quantised, float(value)) for each, value in largest.items()}
