// A dense layer in training or in floats, which a 1 x 1 convolution shares.
#pragma once

#include "backends/onednn/lowering.hpp"

namespace dnnsweep::onednn {

/// With a stride, the input is an image, and the layer reads only every `stride`-th row and column of it.
Backward lower_dense(CpuLowering& cpu, const Dense& op, TensorId out, std::int64_t stride = 1);

}  // namespace dnnsweep::onednn
