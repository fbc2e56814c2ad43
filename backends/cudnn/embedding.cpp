// Token and position tables. Their gradients are dense, as every optimizer here updates every row.
#include "backends/cudnn/kernels/embedding.hpp"

#include "backends/cudnn/elementwise.hpp"

namespace dnnsweep::cudnn {
namespace {

/// A step touches only some rows, so the first term starts from zeros.
Array gradient_to_add_to(GpuLowering& gpu, TensorId table) {
  const Destination gradient = gpu.parameters().gradient(table);
  if (!gradient.adds) gpu.emit_zeroing(gpu.phase(), gradient.array.buffer);
  return gradient.array;
}

}  // namespace

template <>
Backward lower(GpuLowering& gpu, const Embedding& op, TensorId output) {
  const Buffer tokens = gpu.value(op.tokens);
  const Grid grid = gpu.grid(output);
  const Index length = gpu.graph()[op.tokens].shape[1];
  gpu.launch<EmbeddingForward>(tokens, gpu.parameters().weights(op.table),
                               gpu.parameters().weights(op.positions), gpu.value(output), grid,
                               op.first_position, length);

  return [=, &gpu] {
    const Buffer dy = gpu.gradient(output);
    gpu.launch<EmbeddingBackward>(tokens, dy, gradient_to_add_to(gpu, op.table).buffer, grid);
    if (!op.positions) return;
    const Grid sequences{grid.rows / length, length * grid.columns};
    const Array used =
        gradient_to_add_to(gpu, *op.positions).slice(op.first_position * grid.columns, sequences.columns);
    emit_row_sum(gpu, dy, sequences, {used, true});
  };
}

}  // namespace dnnsweep::cudnn
