// Layer norm, with its statistics, scale and shift in fp32.
#include "backends/cudnn/kernels/layer_norm.hpp"

#include "backends/cudnn/elementwise.hpp"

namespace dnnsweep::cudnn {

template <>
Backward lower(GpuLowering& gpu, const LayerNorm& op, TensorId output) {
  const Grid grid = gpu.grid(output);
  const Buffer x = gpu.value(op.input), scale = gpu.parameters().master(op.scale);
  const Buffer moments = gpu.program().allocate(grid.rows * Index{sizeof(Moments)});
  gpu.launch<LayerNormForward>(x, gpu.value(output), scale, gpu.parameters().master(op.shift), moments,
                               static_cast<float>(op.epsilon), grid);

  return [=, &gpu] {
    const Buffer dy = gpu.gradient(output);
    const RowGroups rows = RowGroups::of(grid);
    const Partials of_scale = allocate_partials(gpu, rows.partials()),
                   of_shift = allocate_partials(gpu, rows.partials());
    gpu.launch<LayerNormSums>(x, dy, moments, of_scale.buffer, of_shift.buffer, rows);
    emit_sum_of_partials(gpu, of_scale, gpu.parameters().gradient(op.scale));
    emit_sum_of_partials(gpu, of_shift, gpu.parameters().gradient(op.shift));
    gpu.accumulate_gradient(op.input, [&](Destination dx) {
      gpu.launch<LayerNormBackward>(x, dy, dx.array, dx.adds, scale, moments, grid);
    });
  };
}

}  // namespace dnnsweep::cudnn
