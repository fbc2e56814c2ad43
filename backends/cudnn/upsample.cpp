// Nearest 2x upsampling.
#include "backends/cudnn/elementwise.hpp"
#include "backends/cudnn/kernels/images.hpp"

namespace dnnsweep::cudnn {

template <>
Backward lower(GpuLowering& gpu, const Upsample& op, TensorId output) {
  const Shape& in = gpu.graph()[op.input].shape;
  const SquareImages coarse{in[0], in[2], in[1]}, fine{in[0], op.size, in[1]};
  gpu.launch<UpsampleForward>(gpu.value(op.input), gpu.value(output), coarse, fine);
  return [=, &gpu] {
    const Buffer dx = gpu.allocate_like(op.input);
    gpu.launch<UpsampleBackward>(gpu.gradient(output), dx, coarse, fine);
    pass_gradient(gpu, op.input, dx);
  };
}

}  // namespace dnnsweep::cudnn
