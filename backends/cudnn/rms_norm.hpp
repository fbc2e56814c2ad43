// The backward steps of an RMS norm, of a tensor's rows or of attention's heads.
#pragma once

#include "backends/cudnn/kernels/rms_norm.hpp"
#include "backends/cudnn/lowering.hpp"

namespace dnnsweep::cudnn {

/// What a forward step read and left behind. The gradients are laid out as x is.
struct NormalisedRows {
  Buffer x;
  SpacedRows rows;
  TensorId scale{};
  Buffer inverses;

  void emit_scale_gradient(GpuLowering& gpu, Buffer dy) const;
  void emit_input_gradient(GpuLowering& gpu, Buffer dy, Destination dx) const;
};

}  // namespace dnnsweep::cudnn
