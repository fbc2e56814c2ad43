// Batch norm of several images, each read where it is stored. A thread keeps one pack of channels, with its
// coefficients in registers, and visits several pixels.
//
// Every reduction has two sums for each channel. A row of partial sums holds the first sums of all channels
// and then the second ones.
#pragma once

#include "backends/cudnn/kernels/images.hpp"

namespace dnnsweep::cudnn {

struct SumPair {
  Pack first, second;

  /// `columns` are the channels, of `channels` in all.
  DNNSWEEP_DEVICE void store(Floats partials, Index row, Segment columns, Index channels) const {
    partials.store(columns.from(2 * row * channels), first);
    partials.store(columns.from((2 * row + 1) * channels), second);
  }
  template <class ThreadGroup>
  DNNSWEEP_DEVICE static SumPair total(const ThreadGroup& group, Floats partials, Grid grid,
                                       Segment columns) {
    return {sum_of_rows(group, partials, grid, columns),
            sum_of_rows(group, partials, grid, columns.moved(grid.columns / 2))};
  }
};

/// The partial sums of one image's deviations from its first pixel, and of their squares. Around zero, a
/// small variance would be lost in rounding.
struct SplitNormMomentSums {
  static constexpr auto name = "split_batch_norm_moment_sums";
  Values x;
  Floats partials;
  RowGroups rows;

  Index count() const { return rows.partials().packs(); }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    const Segment columns = rows.grid.segment(i).from(0);
    SumPair sums;
    with_access(x.type, rows.grid.columns % pack_size == 0, [&](auto access) {
      const Pack pivot = access.load(x, columns);
      rows.walk(i, [&](Index /*row*/, Segment segment) {
        const Pack in = access.load(x, segment), deviation = pack_of([&](int k) { return in[k] - pivot[k]; });
        sums.first += deviation;
        sums.second += pack_of([&](int k) { return deviation[k] * deviation[k]; });
      });
    });
    sums.store(partials, rows.grid.row_of(i), columns, rows.grid.columns);
  }
};

/// Writes one image's moments: a row of means, and then a row of biased variances.
struct SplitNormMoments {
  static constexpr auto name = "split_batch_norm_moments";
  Values x;
  Floats partials, moments;
  Grid grid;  // of the partial sums
  Index pixels = 1;

  Index count() const { return packs_in(grid.columns / 2); }
  Index width() const { return grid.rows * pack_size; }
  template <class ThreadGroup>
  DNNSWEEP_DEVICE void operator()(Index i, const ThreadGroup& group) const {
    const Index channels = grid.columns / 2;
    const Segment columns = Segment::in_row(0, i * pack_size, channels);
    const SumPair sums = SumPair::total(group, partials, grid, columns);
    if (group.rank != 0) return;
    const auto size = static_cast<float>(pixels);
    const Pack pivot = x.load(columns), deviation = pack_of([&](int k) { return sums.first[k] / size; });
    moments.store(columns, pack_of([&](int k) { return pivot[k] + deviation[k]; }));
    moments.store(columns.from(channels), pack_of([&](int k) {
                    const float variance = sums.second[k] / size - deviation[k] * deviation[k];
                    return variance < 0 ? 0 : variance;
                  }));
  }
};

/// Gathers the moments of all images, and derives the factor and the offset of each channel.
struct SplitNormCoefficients {
  static constexpr auto name = "split_batch_norm_coefficients";
  Table<ChannelSlice> moments;
  SliceSizes sizes;
  Floats scale, shift;
  float epsilon = 0;
  Floats mean, inverse_deviation, factor, offset;

  Index count() const { return sizes.packs; }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    const SliceSegment at(moments, sizes, i);
    const Pack centre = at.slice.values.load(at.own);
    const Pack variance = at.slice.values.load(at.own.from(at.slice.channels));
    const Pack inverse = pack_of([&](int k) { return 1 / sqrtf(variance[k] + epsilon); });
    const Pack a = scale.load(at.joined), b = shift.load(at.joined);
    const Pack product = pack_of([&](int k) { return a[k] * inverse[k]; });
    mean.store(at.joined, centre);
    inverse_deviation.store(at.joined, inverse);
    factor.store(at.joined, product);
    offset.store(at.joined, pack_of([&](int k) { return b[k] - centre[k] * product[k]; }));
  }
};

/// Each pack of channels has `groups` threads, and each of them visits every `groups`-th pixel.
struct PixelGroups {
  SliceSizes sizes;
  Index groups = 1;

  static constexpr PixelGroups for_sums(SliceSizes sizes) {
    return {sizes, RowGroups::of({sizes.pixels, sizes.channels}).groups};
  }
  /// A few pixels share the cost of finding the slice and of loading the coefficients.
  static constexpr PixelGroups for_elementwise(SliceSizes sizes) {
    return {sizes, divide_up(sizes.pixels, 4)};
  }

  constexpr Index threads() const { return groups * sizes.packs; }
  constexpr Index group_of(Index thread) const { return thread / sizes.packs; }
  constexpr Grid partials() const { return {groups, 2 * sizes.channels}; }

  /// Calls visit(access, segment in the slice, segment in the joined image) for the pixels of a thread.
  template <class Visit>
  DNNSWEEP_DEVICE void walk(Index thread, const SliceSegment& at, Visit visit) const {
    with_access(at.slice.values.type, sizes.channels == sizes.packs * pack_size, [&](auto access) {
      for (Index pixel = group_of(thread); pixel < sizes.pixels; pixel += groups)
        visit(access, at.own.from(pixel * at.slice.channels), at.joined.from(pixel * sizes.channels));
    });
  }
};

/// x * factor + offset, for one pack of channels.
struct AffinePack {
  Pack factor, offset;

  DNNSWEEP_DEVICE AffinePack(Floats factors, Floats offsets, Segment columns)
      : factor(factors.load(columns)), offset(offsets.load(columns)) {}
  DNNSWEEP_DEVICE Pack operator()(const Pack& x) const {
    return pack_of([&](int k) { return x[k] * factor[k] + offset[k]; });
  }
};

/// y = activation(x * factor + offset).
struct SplitNormForward {
  static constexpr auto name = "split_batch_norm";
  Table<ChannelSlice> x;
  Floats factor, offset;
  Activation activation = Activation::none;
  Values y;
  PixelGroups pixels;

  Index count() const { return pixels.threads(); }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    const SliceSegment at(x, pixels.sizes, i);
    const AffinePack normalised(factor, offset, at.joined.from(0));
    pixels.walk(i, at, [&](auto access, Segment own, Segment joined) {
      access.store(y, joined, activated(normalised(access.load(at.slice.values, own)), activation));
    });
  }
};

/// The partial sums of g and of g * (x - mean), where g is the gradient before the activation. The
/// activation's input is computed again from x, so y is not read.
struct SplitNormGradientSums {
  static constexpr auto name = "split_batch_norm_gradient_sums";
  Table<ChannelSlice> x;
  Floats factor, offset;
  Activation activation = Activation::none;
  Values dy;
  Floats mean, partials;
  PixelGroups pixels;

  Index count() const { return pixels.threads(); }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    const SliceSegment at(x, pixels.sizes, i);
    const Segment columns = at.joined.from(0);
    const AffinePack normalised(factor, offset, columns);
    const Pack centre = mean.load(columns);
    SumPair sums;
    pixels.walk(i, at, [&](auto access, Segment own, Segment joined) {
      const Pack in = access.load(at.slice.values, own);
      const Pack g = passed_back(access.load(dy, joined), normalised(in), activation);
      sums.first += g;
      sums.second += pack_of([&](int k) { return g[k] * (in[k] - centre[k]); });
    });
    sums.store(partials, pixels.group_of(i), columns, pixels.sizes.channels);
  }
};

/// Writes the gradients of the scale and the shift, and the slope and the level of SplitNormBackward.
struct SplitNormGradients {
  static constexpr auto name = "split_batch_norm_gradients";
  Floats partials, mean, inverse_deviation, factor;
  Floats dscale;
  bool adds_to_scale = false;
  Floats dshift;
  bool adds_to_shift = false;
  Floats slope, level;
  Grid grid;  // of the partial sums
  Index pixels = 1;

  Index count() const { return packs_in(grid.columns / 2); }
  Index width() const { return grid.rows * pack_size; }
  template <class ThreadGroup>
  DNNSWEEP_DEVICE void operator()(Index i, const ThreadGroup& group) const {
    const Segment columns = Segment::in_row(0, i * pack_size, grid.columns / 2);
    const SumPair sums = SumPair::total(group, partials, grid, columns);
    if (group.rank != 0) return;
    const Pack centre = mean.load(columns), inverse = inverse_deviation.load(columns),
               a = factor.load(columns);
    Pack of_shift = sums.first, of_scale = pack_of([&](int k) { return sums.second[k] * inverse[k]; });
    const Pack weight = pack_of([&](int k) { return -a[k] / static_cast<float>(pixels); });
    const Pack along = pack_of([&](int k) { return weight[k] * of_scale[k] * inverse[k]; });
    slope.store(columns, along);
    level.store(columns, pack_of([&](int k) { return weight[k] * of_shift[k] - centre[k] * along[k]; }));
    if (adds_to_scale) of_scale += dscale.load(columns);
    dscale.store(columns, of_scale);
    if (adds_to_shift) of_shift += dshift.load(columns);
    dshift.store(columns, of_shift);
  }
};

/// dx = g * factor + x * slope + level, written or added to each image's own gradient.
struct SplitNormBackward {
  static constexpr auto name = "split_batch_norm_backward";
  Table<ChannelSlice> x;
  Floats factor, offset;
  Activation activation = Activation::none;
  Values dy;
  Floats slope, level;
  Table<ChannelSlice> dx;
  PixelGroups pixels;

  Index count() const { return pixels.threads(); }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    const SliceSegment at(x, pixels.sizes, i);
    const ChannelSlice to = dx.owner_of(at.slice.first_pack);
    const AffinePack normalised(factor, offset, at.joined.from(0));
    const AffinePack through_moments(slope, level, at.joined.from(0));
    // With no earlier term, x is loaded twice. That costs less than a branch between the loads.
    const Values earlier = to.adds ? to.values : at.slice.values;
    pixels.walk(i, at, [&](auto access, Segment own, Segment joined) {
      const Pack in = access.load(at.slice.values, own), before = access.load(earlier, own);
      const Pack g = passed_back(access.load(dy, joined), normalised(in), activation);
      const Pack rest = through_moments(in);
      access.store(to.values, own, pack_of([&](int k) {
                     return g[k] * normalised.factor[k] + rest[k] + (to.adds ? before[k] : 0);
                   }));
    });
  }
};

}  // namespace dnnsweep::cudnn
