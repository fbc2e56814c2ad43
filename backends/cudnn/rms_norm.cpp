// RMS norm, with its statistics and scale in fp32.
#include "backends/cudnn/rms_norm.hpp"

#include "backends/cudnn/elementwise.hpp"

namespace dnnsweep::cudnn {

void NormalisedRows::emit_scale_gradient(GpuLowering& gpu, Buffer dy) const {
  const RowGroups groups = RowGroups::of(rows.grid);
  const Partials partials = allocate_partials(gpu, groups.partials());
  gpu.launch<RmsNormSums>(x, dy, inverses, partials.buffer, rows, groups);
  emit_sum_of_partials(gpu, partials, gpu.parameters().gradient(scale));
}

void NormalisedRows::emit_input_gradient(GpuLowering& gpu, Buffer dy, Destination dx) const {
  gpu.launch<RmsNormBackward>(x, dy, dx.array, dx.adds, gpu.parameters().master(scale), inverses, rows);
}

template <>
Backward lower(GpuLowering& gpu, const RmsNorm& op, TensorId output) {
  const Grid grid = gpu.grid(output);
  const NormalisedRows norm{
      gpu.value(op.input), {grid}, op.scale, gpu.allocate(grid.rows, Type::fp32).buffer};
  gpu.launch<RmsNormForward>(norm.x, gpu.value(output), gpu.parameters().master(op.scale), norm.inverses,
                             static_cast<float>(op.epsilon), grid);

  return [=, &gpu] {
    const Buffer dy = gpu.gradient(output);
    norm.emit_scale_gradient(gpu, dy);
    gpu.accumulate_gradient(op.input, [&](Destination dx) { norm.emit_input_gradient(gpu, dy, dx); });
  };
}

}  // namespace dnnsweep::cudnn
