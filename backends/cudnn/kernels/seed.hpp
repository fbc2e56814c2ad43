// Fills a tensor from its random stream on the device, which is much faster than the host for billions of
// values.
#pragma once

#include "backends/cudnn/kernels/values.hpp"
#include "models/graph/seeded.hpp"

namespace dnnsweep::cudnn {

/// Images and filters are stored with their channels last. Anything else has one pixel, and keeps its order.
struct StorageOrder {
  Index channels = 1;
  Index pixels = 1;

  constexpr Index logical(Index stored) const {
    if (pixels == 1) return stored;
    const Index image = stored / (channels * pixels);
    return (image * channels + stored % channels) * pixels + stored / channels % pixels;
  }
  /// The inverse of logical(), which is the same transposition with the two sizes exchanged.
  constexpr Index stored(Index index) const { return StorageOrder{pixels, channels}.logical(index); }
};

/// A tensor's Fill, and what it needs of the shape.
struct FillSpec {
  std::uint64_t seed = 0;
  Index stream = 0;
  double offset = 0;
  double scale = 1;
  Index classes = 0;  // above 0 for indices
  Index first = 0;
  Index row_gap = 0;
  Index last_axis = 1;
  Index scaled_together = 1;  // the elements that share one of the row scales
  StorageOrder order = {};
  bool rounded = false;
};

/// Writes the tensor's stored elements from `begin` on.
struct Seed {
  static constexpr auto name = "seed";
  Values out;
  Index size = 0;
  Index begin = 0;
  FillSpec spec = {};
  const float* row_scales = nullptr;
  Index columns = 1;
  Index padding = 0;  // the elements of `out` that are skipped after every `columns`

  Index count() const { return size; }
  DNNSWEEP_DEVICE void operator()(Index element) const {
    const Index at = padding == 0 ? element : element + element / columns * padding;
    const Index i = spec.order.logical(begin + element);
    const Index gaps = spec.row_gap == 0 ? 0 : i / spec.last_axis * spec.row_gap;
    const auto bits = static_cast<Index>(seeded_bits(spec.seed, spec.stream, spec.first + i + gaps));
    if (spec.classes > 0) {
      static_cast<std::int32_t*>(out.data)[at] = static_cast<std::int32_t>((bits * spec.classes) >> 24);
      return;
    }
    auto value = static_cast<float>(spec.offset + spec.scale * (static_cast<double>(bits) * 0x1p-23 - 1));
    if (spec.rounded) value = rintf(value);
    if (row_scales) value *= row_scales[i / spec.scaled_together];
    out.store({at}, {{value}});
  }
};

/// Stores a tensor that is in its logical order, in another order or type.
struct StoreInOrder {
  static constexpr auto name = "store_in_order";
  Values from, to;
  Index size = 0;
  StorageOrder order = {};

  Index count() const { return size; }
  DNNSWEEP_DEVICE void operator()(Index stored) const { to.store({stored}, {{from[order.logical(stored)]}}); }
};

DNNSWEEP_KERNEL(Seed);
DNNSWEEP_KERNEL(StoreInOrder);

}  // namespace dnnsweep::cudnn
