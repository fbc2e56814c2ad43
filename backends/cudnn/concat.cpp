#include "backends/cudnn/concat.hpp"

#include "backends/cudnn/elementwise.hpp"
#include "backends/cudnn/kernels/images.hpp"

namespace dnnsweep::cudnn {
namespace {

struct Strips {
  PlannedTable<Strip> table;
  StripSizes sizes;
};

/// `places` holds each image, or its gradient.
Strips plan_strips(GpuLowering& gpu, const std::vector<TensorId>& images,
                   const std::vector<Destination>& places) {
  Strips strips{{}, {.pixels = gpu.grid(images[0]).rows}};
  std::vector<Strip> entries;
  for (std::size_t i = 0; i < images.size(); ++i) {
    const Index channels = gpu.grid(images[i]).columns;
    entries.push_back({strips.sizes.packs, strips.sizes.channels, channels, {}, places[i].adds});
    strips.table.targets.push_back(places[i].array.buffer);
    strips.sizes.packs += packs_in(channels);
    strips.sizes.channels += channels;
  }
  strips.table.entries = gpu.upload<Strip>(std::ssize(entries), [entries, places]() mutable {
    for (std::size_t i = 0; i < entries.size(); ++i) entries[i].values = places[i].array.values();
    return entries;
  });
  return strips;
}

}  // namespace

void emit_join(GpuLowering& gpu, const std::vector<TensorId>& images, Buffer joined, Buffer factor,
               Buffer offset, Activation activation) {
  std::vector<Destination> places;
  places.reserve(images.size());
  for (const TensorId image : images) places.push_back({{gpu.value(image), gpu.type()}});
  const Strips strips = plan_strips(gpu, images, places);
  gpu.launch<Join>(strips.table, strips.sizes, joined, factor, offset, activation);
}

void emit_split(GpuLowering& gpu, const std::vector<TensorId>& images, Buffer gradient) {
  std::vector<Destination> places;
  for (const TensorId image : images) {
    // Two strips of one launch must not add to the same memory.
    const Buffer earlier = std::ranges::count(images, image) == 1 ? gpu.partial_gradient(image) : Buffer();
    places.push_back(
        {{earlier ? earlier : gpu.allocate_like(image), gpu.type()}, static_cast<bool>(earlier)});
  }
  const Strips strips = plan_strips(gpu, images, places);
  gpu.launch<Split>(strips.table, strips.sizes, gradient);
  for (std::size_t i = 0; i < images.size(); ++i) {
    if (!places[i].adds) pass_gradient(gpu, images[i], places[i].array.buffer);
  }
}

template <>
Backward lower(GpuLowering& gpu, const Concat& op, TensorId output) {
  emit_join(gpu, op.inputs, gpu.value(output));
  return [=, &gpu] { emit_split(gpu, op.inputs, gpu.gradient(output)); };
}

}  // namespace dnnsweep::cudnn
