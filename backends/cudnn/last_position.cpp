// The last position of each sequence, which is copied as if it were one head of length 1.
#include "backends/cudnn/attention.hpp"

namespace dnnsweep::cudnn {

template <>
Backward lower(GpuLowering& gpu, const LastPosition& op, TensorId output) {
  const Shape& shape = gpu.graph()[op.input].shape;
  const Index width = shape[2], sequence = shape[1] * width;
  const Array last = Array{gpu.value(op.input), gpu.type()}.from(sequence - width);
  gpu.launch<CopyHeads>(last, HeadStrides{.batch = sequence}, gpu.value(output), HeadStrides{.batch = width},
                        HeadSizes{.batch = shape[0], .width = width});
  return {};
}

}  // namespace dnnsweep::cudnn
