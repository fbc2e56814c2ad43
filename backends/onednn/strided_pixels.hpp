// The pixels of an NHWC image that a 1 x 1 convolution with a stride reads.
#pragma once

#include "backends/onednn/lowering.hpp"

namespace dnnsweep::onednn {

struct StridedPixels {
  TensorId image;
  std::int64_t stride = 1;

  /// Emits a copy of them, as a smaller image.
  Buffer gather(CpuLowering& cpu, Buffer values) const;
  /// Adds the gradient of that copy to the image's, whose other pixels get none.
  void scatter(CpuLowering& cpu, Buffer gradient) const;
};

}  // namespace dnnsweep::onednn
