// Max and average pooling of images whose channels come last. Padding neither wins nor counts in an average.
#pragma once

#include "backends/cudnn/kernels/lanes.hpp"

namespace dnnsweep::cudnn {

struct PoolImages {
  int batch = 0;
  int height = 0;
  int width = 0;
  int channels = 0;

  /// One pack of one pixel.
  struct Place {
    Row pixel;
    int image, y, x;
    Segment columns;
  };
  constexpr Grid grid() const { return {Index{batch} * height * width, channels}; }
  constexpr bool aligned() const { return channels % pack_size == 0; }
  constexpr Place place_of(Index pack) const {
    const auto pixel = static_cast<Row>(grid().row_of(pack));
    const Row line = pixel / width;
    const auto lane = static_cast<int>(pack - pixel * packs_in(channels));
    return {pixel, static_cast<int>(line / height), static_cast<int>(line % height),
            static_cast<int>(pixel % width), Segment::in_row(0, lane * pack_size, channels)};
  }
  constexpr Row pixel_at(int image, int y, int x) const { return (image * height + y) * width + x; }
};

/// The coordinates from `first` up to `end`.
struct Span {
  int first, end;

  /// What an image of this size has of the `length` coordinates from `start` on.
  static constexpr Span clipped(int start, int length, int size) {
    return {start < 0 ? 0 : start, start + length < size ? start + length : size};
  }
  constexpr int size() const { return end - first; }
};

struct PoolSizes {
  PoolImages in, out;
  int window = 1;
  int stride = 1;
  int padding = 0;

  /// Where the window of this coordinate of the output starts, which may be in the padding.
  constexpr int start(int at) const { return at * stride - padding; }
  constexpr Span rows(int y) const { return Span::clipped(start(y), window, in.height); }
  constexpr Span columns(int x) const { return Span::clipped(start(x), window, in.width); }
  /// What each input weighs in the average of this output.
  DNNSWEEP_DEVICE float weight(int y, int x) const {
    const auto inputs = static_cast<float>(rows(y).size() * columns(x).size());
#ifdef __CUDACC__
    return __fdividef(1, inputs);  // an exact division would be a function call
#else
    return 1 / inputs;
#endif
  }

  /// Calls visit(pack, repeated, y, x) for the inputs of an output. A patch of `down` x `across` of them is
  /// fetched at a time, without a branch. Where it reaches beyond the window, the last row or column is
  /// repeated.
  template <int down, int across, class Lane, class Visit>
  DNNSWEEP_DEVICE void walk_window(const Lane& inputs, const PoolImages::Place& to, Visit visit) const {
    const Span ys = rows(to.y), xs = columns(to.x);
    for (int top = ys.first; top < ys.end; top += down) {
      for (int left = xs.first; left < xs.end; left += across) {
        const auto for_each_pixel = [&](auto call) {
          unrolled<down * across>([&](int i) {
            const int y = top + i / across, x = left + i % across;
            call(i, y >= ys.end || x >= xs.end, y < ys.end ? y : ys.end - 1, x < xs.end ? x : xs.end - 1);
          });
        };
        typename Lane::Packed patch[down * across];
        for_each_pixel(
            [&](int i, bool, int y, int x) { patch[i] = inputs.fetch(in.pixel_at(to.image, y, x)); });
        for_each_pixel(
            [&](int i, bool repeated, int y, int x) { visit(Lane::unpack(patch[i]), repeated, y, x); });
      }
    }
  }
};

/// The row-major indices of a pack's winners in their windows, of `bits` each. 8 serve windows of up to 16
/// x 16.
template <int bits>
struct Winners {
  std::uint64_t words[pack_size * bits / 64] = {};

  constexpr int operator[](int k) const {
    return static_cast<int>(words[k * bits / 64] >> (k * bits % 64) & ((std::uint64_t{1} << bits) - 1));
  }
  DNNSWEEP_DEVICE static Winners of(const int (&indices)[pack_size]) {
    Winners winners;
    for (int k = 0; k < pack_size; ++k)
      winners.words[k * bits / 64] |= static_cast<std::uint64_t>(indices[k]) << (k * bits % 64);
    return winners;
  }
};

/// The first of equal values wins, and a NaN beats any number.
template <int bits>
struct MaxPoolForward {
  static constexpr auto name = "max_pool";
  Values x, y;
  Winners<bits>* winners = nullptr;  // for each pack of y, in training
  PoolSizes sizes;

  Index count() const { return sizes.out.grid().packs(); }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    const auto to = sizes.out.place_of(i);
    with_lanes(x.type, sizes.in.aligned(), [&]<class Lane>() {
      if (winners) {
        winners[i] = pool<Lane>(to);
      } else {
        pool<Lane>(to);  // the compiler leaves out the indices
      }
    });
  }

 private:
  template <class Lane>
  DNNSWEEP_DEVICE Winners<bits> pool(const PoolImages::Place& to) const {
    const auto index_of = [&](int in_y, int in_x) {
      return (in_y - sizes.start(to.y)) * sizes.window + in_x - sizes.start(to.x);
    };
    Pack best = pack_of([](int) { return -INFINITY; });
    int indices[pack_size];
    for (int& index : indices) index = index_of(sizes.rows(to.y).first, sizes.columns(to.x).first);
    const auto compare = [&](const Pack& in, bool /*repeated*/, int in_y, int in_x) {
      for (int k = 0; k < pack_size; ++k) {
        const bool wins = in[k] > best[k] || std::isnan(in[k]);
        best.values[k] = wins ? in[k] : best[k];
        indices[k] = wins ? index_of(in_y, in_x) : indices[k];
      }
    };
    sizes.walk_window<1, 3>(Lane{x, to.columns, sizes.in.channels}, to, compare);
    Lane{y, to.columns, sizes.in.channels}.store(to.pixel, best);
    return Winners<bits>::of(indices);
  }
};

/// A thread has `down` x `across` loads in flight.
template <int down, int across>
struct Averages {
  Values x, y;
  PoolSizes sizes;

  Index count() const { return sizes.out.grid().packs(); }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    const auto to = sizes.out.place_of(i);
    with_lanes(x.type, sizes.in.aligned(), [&]<class Lane>() {
      Pack sum;
      const auto add = [&](const Pack& in, bool repeated, int /*y*/, int /*x*/) {
        sum += pack_of([&](int k) { return repeated ? 0 : in[k]; });
      };
      sizes.walk_window<down, across>(Lane{x, to.columns, sizes.in.channels}, to, add);
      const float weight = sizes.weight(to.y, to.x);
      Lane{y, to.columns, sizes.in.channels}.store(to.pixel, pack_of([&](int k) { return sum[k] * weight; }));
    });
  }
};

struct AveragePoolForward : Averages<2, 2> {
  static constexpr auto name = "average_pool";
};

struct GlobalPoolForward : Averages<1, 8> {
  static constexpr auto name = "global_pool";

  /// An image is taken as one row of pixels, which one window covers.
  static constexpr PoolSizes sizes_for(PoolImages in) {
    const int pixels = in.height * in.width;
    return {{in.batch, 1, pixels, in.channels}, {in.batch, 1, 1, in.channels}, pixels, pixels};
  }
};

/// Each input gathers from the windows that hold it, so nothing is zeroed or added atomically. A thread takes
/// one pack of a tile of stride x stride pixels of the padded input. The window of the output with the tile's
/// coordinates starts at the tile's corner, and only earlier windows can reach into the tile.
struct PoolGradient {
  Values dy, dx;
  bool adds = false;  // to what dx holds
  PoolSizes sizes;
  const void* winners = nullptr;  // the Winners of a max pool
  PoolImages tiles = {
      sizes.in.batch, static_cast<int>(divide_up(sizes.in.height + sizes.padding, sizes.stride)),
      static_cast<int>(divide_up(sizes.in.width + sizes.padding, sizes.stride)), sizes.in.channels};

  /// The output whose gradient is passed on, and the index in its window of the input that takes it.
  struct Source {
    Row pixel;
    int y, x;
    int lane, index;
  };

  Index count() const { return tiles.grid().packs(); }

  /// share(gradient, source) is what an input takes of an output's gradient.
  template <class Share>
  DNNSWEEP_DEVICE void gather(Index i, Share share) const {
    const auto tile = tiles.place_of(i);
    const int top = sizes.start(tile.y), left = sizes.start(tile.x);
    const Span ys = Span::clipped(top, sizes.stride, sizes.in.height);
    const Span xs = Span::clipped(left, sizes.stride, sizes.in.width);
    with_lanes(dy.type, sizes.in.aligned(), [&]<class Lane>() {
      const Lane given{dy, tile.columns, sizes.in.channels}, taken{dx, tile.columns, sizes.in.channels};
      for (int y = ys.first; y < ys.end; ++y) {
        for (int x = xs.first; x < xs.end; ++x) {
          const Row pixel = sizes.in.pixel_at(tile.image, y, x);
          Pack sum = gathered(given, tile, y - top, x - left, share);
          if (adds) sum += Lane::unpack(taken.fetch(pixel));
          taken.store(pixel, sum);
        }
      }
    });
  }

 private:
  /// The gradient of the pixel that lies `down` and `across` from the tile's corner.
  template <class Lane, class Share>
  DNNSWEEP_DEVICE Pack gathered(const Lane& given, const PoolImages::Place& tile, int down, int across,
                                Share share) const {
    const auto lane = static_cast<int>(tile.columns.column / pack_size);
    Pack sum;
    for (int y = tile.y, row = down; y >= 0 && row < sizes.window; --y, row += sizes.stride) {
      for (int x = tile.x, column = across; x >= 0 && column < sizes.window; --x, column += sizes.stride) {
        if (y >= sizes.out.height || x >= sizes.out.width) continue;
        const Row pixel = sizes.out.pixel_at(tile.image, y, x);
        sum +=
            share(Lane::unpack(given.fetch(pixel)), Source{pixel, y, x, lane, row * sizes.window + column});
      }
    }
    return sum;
  }
};

template <int bits>
struct MaxPoolBackward : PoolGradient {
  static constexpr auto name = "max_pool_backward";

  DNNSWEEP_DEVICE void operator()(Index i) const {
    const auto lanes = static_cast<Row>(packs_in(sizes.out.channels));
    gather(i, [&](const Pack& given, const Source& from) {
      const auto won =
          static_cast<const Winners<bits>*>(winners)[std::uint64_t{from.pixel} * lanes + from.lane];
      return pack_of([&](int k) { return won[k] == from.index ? given[k] : 0; });
    });
  }
};

struct AveragePoolBackward : PoolGradient {
  static constexpr auto name = "average_pool_backward";

  DNNSWEEP_DEVICE void operator()(Index i) const {
    gather(i, [&](const Pack& given, const Source& from) {
      const float weight = sizes.weight(from.y, from.x);
      return pack_of([&](int k) { return given[k] * weight; });
    });
  }
};

/// A thread takes one pack of dx, as one tile for each image would leave most of a device idle.
struct GlobalPoolBackward {
  static constexpr auto name = "global_pool_backward";
  Values dy, dx;
  bool adds = false;  // to what dx holds
  PoolSizes sizes;

  Index count() const { return sizes.in.grid().packs(); }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    const auto to = sizes.in.place_of(i);
    const float weight = sizes.weight(0, 0);
    with_lanes(dy.type, sizes.in.aligned(), [&]<class Lane>() {
      const Lane taken{dx, to.columns, sizes.in.channels};
      const Pack given = Lane::unpack(Lane{dy, to.columns, sizes.in.channels}.fetch(to.image));
      Pack share = pack_of([&](int k) { return given[k] * weight; });
      if (adds) share += Lane::unpack(taken.fetch(to.pixel));
      taken.store(to.pixel, share);
    });
  }
};

DNNSWEEP_KERNEL(MaxPoolForward<32>);
DNNSWEEP_KERNEL(MaxPoolForward<8>);
DNNSWEEP_KERNEL(AveragePoolForward);
DNNSWEEP_KERNEL(GlobalPoolForward);
DNNSWEEP_KERNEL(MaxPoolBackward<32>);
DNNSWEEP_KERNEL(MaxPoolBackward<8>);
DNNSWEEP_KERNEL(AveragePoolBackward);
DNNSWEEP_KERNEL(GlobalPoolBackward);

}  // namespace dnnsweep::cudnn
