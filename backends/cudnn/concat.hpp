// Concatenates images along their channels, and splits the gradient, each in one launch.
#pragma once

#include "backends/cudnn/kernels/images.hpp"
#include "backends/cudnn/lowering.hpp"

namespace dnnsweep::cudnn {

/// Several images, as the slices of the one that would join them.
struct ChannelSlices {
  PlannedTable<ChannelSlice> table;
  SliceSizes sizes;
};

/// `places` holds, for each image, an array with as many columns as the image has channels.
ChannelSlices plan_slices(GpuLowering& gpu, const std::vector<TensorId>& images,
                          const std::vector<Destination>& places);
ChannelSlices slices_of_values(GpuLowering& gpu, const std::vector<TensorId>& images);

/// Calls `write` to emit a term of every image's gradient. It accumulates into earlier terms where it can.
void accumulate_gradients(GpuLowering& gpu, const std::vector<TensorId>& images,
                          const std::function<void(const ChannelSlices&)>& write);

/// joined = activation(images * factor + offset). The two are fp32 values for each channel, or both null.
void emit_join(GpuLowering& gpu, const std::vector<TensorId>& images, Buffer joined, Buffer factor = {},
               Buffer offset = {}, Activation activation = Activation::none);

/// Splits the gradient among the images by their channels.
void emit_split(GpuLowering& gpu, const std::vector<TensorId>& images, Buffer gradient);

}  // namespace dnnsweep::cudnn
