// Concatenates images along their channels, and splits the gradient, each in one launch.
#pragma once

#include "backends/cudnn/lowering.hpp"

namespace dnnsweep::cudnn {

/// joined = activation(images * factor + offset). The two are fp32 values for each channel, or both null.
void emit_join(GpuLowering& gpu, const std::vector<TensorId>& images, Buffer joined, Buffer factor = {},
               Buffer offset = {}, Activation activation = Activation::none);

/// Splits the gradient among the images by their channels.
void emit_split(GpuLowering& gpu, const std::vector<TensorId>& images, Buffer gradient);

}  // namespace dnnsweep::cudnn
