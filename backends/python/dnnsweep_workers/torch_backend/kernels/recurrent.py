"""Recurrent cells."""

from collections.abc import Callable

from torch import Tensor, nn

from ... import ops
from .. import cuda_cells
from ..lowering import Kernel, Lowering, TorchOp
from ..tensors import Values


class Recurrent(ops.Recurrent, TorchOp, name="recurrent"):
    eager = True

    def lower(self, at: Lowering, v: Values) -> Kernel:
        if at.compiled:
            at.notes.add("torch.compile leaves the recurrent cells to run eagerly")
        cells = self._cuda_cells(at, v) if cuda_cells.applies(at.device) else self._module(at, v)
        return lambda values: cells(values[self.input])

    def _cuda_cells(self, at: Lowering, v: Values) -> Callable[[Tensor], Tensor]:
        graph = at.graph
        cells = cuda_cells.CudaCells(self, graph.tensors[self.input].shape[1], at.dtype, graph.training, v)
        if not cells.on_cudnn:
            at.notes.add(f"PyTorch runs the {graph.precision} recurrent cells without cuDNN")
        return cells

    def _module(self, at: Lowering, v: Values) -> Callable[[Tensor], Tensor]:
        """A torch.nn module whose parameters are the graph's own."""
        width = v[self.input_weights[0]].shape[1]
        kind = {"rnn": nn.RNN, "lstm": nn.LSTM, "gru": nn.GRU}[self.cell]
        cells = kind(width, width, len(self.input_weights), device="meta").train(at.graph.training)
        names = "weight_ih", "weight_hh", "bias_ih", "bias_hh"
        for layer, parameters in enumerate(self.layers()):
            for name, parameter in zip(names, parameters, strict=True):
                setattr(cells, f"{name}_l{layer}", v[parameter])
        return lambda x: cells(x)[0]
