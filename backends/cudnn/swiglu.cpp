#include "backends/cudnn/kernels/swiglu.hpp"

#include "backends/cudnn/lowering.hpp"

namespace dnnsweep::cudnn {

template <>
Backward lower(GpuLowering& gpu, const SwiGlu& op, TensorId output) {
  const Grid grid = gpu.grid(output);
  const Buffer x = gpu.value(op.input);
  gpu.launch<SwiGluForward>(x, gpu.value(output), grid);
  return [=, &gpu] {
    const Buffer dy = gpu.gradient(output);
    gpu.accumulate_gradient(
        op.input, [&](Destination dx) { gpu.launch<SwiGluBackward>(x, dy, dx.array, dx.adds, grid); });
  };
}

}  // namespace dnnsweep::cudnn
