// Kernels that move the pixels of images, whose channels come last.
#pragma once

#include "backends/cudnn/kernels/elementwise.hpp"

namespace dnnsweep::cudnn {

/// One of several images that are concatenated by channel. Its packs are counted within one pixel.
struct ChannelSlice {
  Index first_pack = 0;
  Index first_channel = 0;
  Index channels = 0;
  Values values = {};
  bool adds = false;  // to what it holds, when it is written
};

struct SliceSizes {
  Index pixels = 0;
  Index channels = 0;  // of all slices together
  Index packs = 0;     // likewise, in one pixel
};

/// One pack, in its slice and in the joined image.
struct SliceSegment {
  ChannelSlice slice;
  Segment own, joined;

  DNNSWEEP_DEVICE SliceSegment(Table<ChannelSlice> slices, SliceSizes sizes, Index i)
      : slice(slices.owner_of(i % sizes.packs)) {
    const Index pixel = i / sizes.packs;
    own = Segment::in_row(pixel * slice.channels, (i % sizes.packs - slice.first_pack) * pack_size,
                          slice.channels);
    const Index channel = slice.first_channel + own.column;
    joined = {pixel * sizes.channels + channel, channel, own.size};
  }
};

struct Join {
  static constexpr auto name = "join";
  Table<ChannelSlice> slices;
  SliceSizes sizes;
  Values joined;

  Index count() const { return sizes.pixels * sizes.packs; }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    const SliceSegment segment(slices, sizes, i);
    joined.store(segment.joined, segment.slice.values.load(segment.own));
  }
};

struct Split {
  static constexpr auto name = "split";
  Table<ChannelSlice> slices;
  SliceSizes sizes;
  Values joined;

  Index count() const { return sizes.pixels * sizes.packs; }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    const SliceSegment segment(slices, sizes, i);
    Pack x = joined.load(segment.joined);
    if (segment.slice.adds) x += segment.slice.values.load(segment.own);
    segment.slice.values.store(segment.own, x);
  }
};

struct SquareImages {
  Index batch = 0;
  Index size = 0;
  Index channels = 0;

  struct Pixel {
    Index image, y, x;
  };
  constexpr Grid grid() const { return {batch * size * size, channels}; }
  constexpr Pixel pixel_of(Index pack) const {
    const Index row = grid().row_of(pack);
    return {row / (size * size), row / size % size, row % size};
  }
  constexpr Index start_of(Pixel pixel) const {
    return ((pixel.image * size + pixel.y) * size + pixel.x) * channels;
  }
};

struct UpsampleForward {
  static constexpr auto name = "upsample";
  Values x, y;
  SquareImages coarse, fine;

  Index count() const { return fine.grid().packs(); }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    const Segment segment = fine.grid().segment(i);
    const auto to = fine.pixel_of(i);
    y.store(segment, x.load(segment.from(coarse.start_of({to.image, to.y / 2, to.x / 2}))));
  }
};

struct UpsampleBackward {
  static constexpr auto name = "upsample_backward";
  Values dy, dx;
  SquareImages coarse, fine;

  Index count() const { return coarse.grid().packs(); }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    const Segment segment = coarse.grid().segment(i);
    const auto to = coarse.pixel_of(i);
    Pack sum;
    for (Index y = 2 * to.y; y < lesser(2 * to.y + 2, fine.size); ++y) {
      for (Index x = 2 * to.x; x < lesser(2 * to.x + 2, fine.size); ++x) {
        sum += dy.load(segment.from(fine.start_of({to.image, y, x})));
      }
    }
    dx.store(segment, sum);
  }
};

DNNSWEEP_KERNEL(Join);
DNNSWEEP_KERNEL(Split);
DNNSWEEP_KERNEL(UpsampleForward);
DNNSWEEP_KERNEL(UpsampleBackward);

}  // namespace dnnsweep::cudnn
