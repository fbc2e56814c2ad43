// Max pooling that keeps, for each output, the index within its window of the input that won.
#pragma once

#include "backends/cudnn/kernels/values.hpp"

namespace dnnsweep::cudnn {

/// The row-major indices of a pack's winners in their windows, one byte each.
struct Winners {
  static constexpr Index largest_window = 16;
  std::uint64_t bytes = 0;

  constexpr int operator[](int k) const { return static_cast<int>(bytes >> (8 * k) & 0xFF); }
  DNNSWEEP_DEVICE static Winners of(const int (&indices)[pack_size]) {
    Winners winners;
    for (int k = 0; k < pack_size; ++k) winners.bytes |= static_cast<std::uint64_t>(indices[k]) << (8 * k);
    return winners;
  }
};

/// Images whose channels come last.
struct PoolImages {
  Index batch = 0;
  Index height = 0;
  Index width = 0;
  Index channels = 0;

  struct Pixel {
    Index image, y, x;
  };
  constexpr Grid grid() const { return {batch * height * width, channels}; }
  constexpr Pixel pixel_of(Index pack) const {
    const Index row = grid().row_of(pack), line = row / width;
    return {line / height, line % height, row % width};
  }
  constexpr Index row_of(Pixel pixel) const { return (pixel.image * height + pixel.y) * width + pixel.x; }
  constexpr Segment segment_at(Pixel pixel, Segment columns) const {
    return columns.from(row_of(pixel) * channels);
  }
};

struct PoolSizes {
  PoolImages in, out;
  Index window = 1;
  Index stride = 1;
  Index padding = 0;

  constexpr bool aligned() const { return in.channels % pack_size == 0; }
};

/// The first of equal values wins, and a NaN beats any number.
struct MaxPoolForward {
  static constexpr auto name = "max_pool_indices";
  Values x, y;
  Winners* winners = nullptr;  // for each pack of y
  PoolSizes sizes;

  Index count() const { return sizes.out.grid().packs(); }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    with_access(x.type, sizes.aligned(), [&](auto access) { pool(access, i); });
  }

 private:
  template <class Access>
  DNNSWEEP_DEVICE void pool(Access access, Index i) const {
    const Segment segment = sizes.out.grid().segment(i);
    const auto to = sizes.out.pixel_of(i);
    const Index top = to.y * sizes.stride - sizes.padding, left = to.x * sizes.stride - sizes.padding;
    const Index first_y = greater(top, 0), end_y = lesser(top + sizes.window, sizes.in.height);
    const Index first_x = greater(left, 0), end_x = lesser(left + sizes.window, sizes.in.width);
    const auto index_of = [&](Index in_y, Index in_x) {
      return static_cast<int>((in_y - top) * sizes.window + in_x - left);
    };

    Pack best = pack_of([](int) { return -INFINITY; });
    int indices[pack_size];
    for (int& index : indices) index = index_of(first_y, first_x);
    const auto compare = [&](Index in_y, Index in_x) {
      const Pack in = access.load(x, sizes.in.segment_at({to.image, in_y, in_x}, segment));
      for (int k = 0; k < pack_size; ++k) {
        const bool wins = in[k] > best[k] || std::isnan(in[k]);
        best.values[k] = wins ? in[k] : best[k];
        indices[k] = wins ? index_of(in_y, in_x) : indices[k];
      }
    };
    // Pixels are loaded three at a time, without a branch. To compare the last one again changes nothing.
    constexpr int together = 3;
    for (Index in_y = first_y; in_y < end_y; ++in_y) {
      for (Index in_x = first_x; in_x < end_x; in_x += together) {
        for (int next = 0; next < together; ++next) compare(in_y, lesser(in_x + next, end_x - 1));
      }
    }
    access.store(y, segment, best);
    winners[i] = Winners::of(indices);
  }
};

/// Each input gathers from the windows that hold it, so nothing is zeroed or added atomically. A thread takes
/// one pack of a tile of stride x stride pixels of the padded input. The window of the output with the tile's
/// coordinates starts at the tile's corner, and only earlier windows can reach into the tile.
struct MaxPoolBackward {
  static constexpr auto name = "max_pool_indices_backward";
  Values dy;
  const Winners* winners = nullptr;
  Values dx;
  bool adds = false;  // to what dx holds
  PoolSizes sizes;
  PoolImages tiles = {sizes.in.batch, divide_up(sizes.in.height + sizes.padding, sizes.stride),
                      divide_up(sizes.in.width + sizes.padding, sizes.stride), sizes.in.channels};

  Index count() const { return tiles.grid().packs(); }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    const Segment columns = tiles.grid().segment(i);
    const auto tile = tiles.pixel_of(i);
    const Index top = tile.y * sizes.stride - sizes.padding, left = tile.x * sizes.stride - sizes.padding;
    with_access(dy.type, sizes.aligned(), [&](auto access) {
      for (Index y = greater(top, 0); y < lesser(top + sizes.stride, sizes.in.height); ++y) {
        for (Index x = greater(left, 0); x < lesser(left + sizes.stride, sizes.in.width); ++x) {
          const Segment segment = sizes.in.segment_at({tile.image, y, x}, columns);
          Pack sum = gathered(access, tile, y - top, x - left, columns);
          if (adds) sum += access.load(dx, segment);
          access.store(dx, segment, sum);
        }
      }
    });
  }

 private:
  /// The gradient of the pixel that lies `down` and `across` from the tile's corner.
  template <class Access>
  DNNSWEEP_DEVICE Pack gathered(Access access, PoolImages::Pixel tile, Index down, Index across,
                                Segment columns) const {
    Pack sum;
    for (Index y = tile.y, row = down; y >= 0 && row < sizes.window; --y, row += sizes.stride) {
      for (Index x = tile.x, column = across; x >= 0 && column < sizes.window; --x, column += sizes.stride) {
        if (y >= sizes.out.height || x >= sizes.out.width) continue;
        const Index pixel = sizes.out.row_of({tile.image, y, x});
        const Winners won = winners[pixel * packs_in(sizes.out.channels) + columns.column / pack_size];
        const Pack given = access.load(dy, columns.from(pixel * sizes.out.channels));
        const auto index = static_cast<int>(row * sizes.window + column);
        sum += pack_of([&](int k) { return won[k] == index ? given[k] : 0; });
      }
    }
    return sum;
  }
};

}  // namespace dnnsweep::cudnn
