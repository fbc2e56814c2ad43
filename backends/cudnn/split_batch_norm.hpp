// Batch norm of several inputs, without a residual, by kernels that read each input where it is stored.
#pragma once

#include "backends/cudnn/lowering.hpp"

namespace dnnsweep::cudnn {

/// y = activation(inputs * factor + offset), with fp32 values for each channel.
void emit_split_batch_norm(GpuLowering& gpu, const BatchNorm& op, Buffer factor, Buffer offset, Buffer y);

/// For training.
Backward lower_split_batch_norm(GpuLowering& gpu, const BatchNorm& op, TensorId output);

}  // namespace dnnsweep::cudnn
