// Batch norm of one or several images, each read where it is stored, with its residual and activation. Each
// direction is a sum over the pixels in descending order, and then a pass over them in ascending order.
#pragma once

#include "backends/cudnn/kernels/images.hpp"
#include "backends/cudnn/kernels/tiles.hpp"

namespace dnnsweep::cudnn {

/// Writes one image's moments: a row of means, and then a row of biased variances.
struct BatchNormMoments {
  static constexpr auto name = "batch_norm_moments";
  static constexpr int least_resident = 4;
  Values x;
  Grid grid;
  TileTotals* totals = nullptr;
  float* moments = nullptr;

  constexpr Tiles tiles() const { return {grid.rows, packs_in(grid.columns)}; }
  template <class Block>
  DNNSWEEP_DEVICE void operator()(const Block& block) const {
    const auto finish = [&](int lane, int k, float sum, float squares) {
      const int channel = lane * pack_size + k;
      if (channel >= grid.columns) return;
      const auto pixels = static_cast<float>(grid.rows);
      const float mean = sum / pixels, variance = squares / pixels - mean * mean;
      moments[channel] = x[channel] + mean;
      moments[grid.columns + channel] = variance < 0 ? 0 : variance;
    };
    sum_lanes(block, tiles(), totals, [&](const TileThread& thread) { return deviations(thread); }, finish);
  }

 private:
  /// The sums of the deviations from the first pixel, and of their squares. Around zero, a small variance
  /// would be lost in rounding.
  DNNSWEEP_DEVICE SumPair deviations(const TileThread& thread) const {
    const Segment columns = Segment::in_row(0, thread.lane() * pack_size, grid.columns);
    SumPair sums;
    with_lanes(x.type, grid.columns % pack_size == 0, [&]<class Lane>() {
      const Lane lane{x, columns, grid.columns};
      const Pack pivot = Lane::unpack(lane.fetch(0));
      const auto fetch = [&](Row pixel) { return lane.fetch(pixel); };
      walk_rows<Lane::in_flight, RowOrder::descending>(thread, grid.rows, fetch, [&](Row, const auto& got) {
        const Pack in = Lane::unpack(got), deviation = pack_of([&](int k) { return in[k] - pivot[k]; });
        sums.first += deviation;
        sums.second += pack_of([&](int k) { return deviation[k] * deviation[k]; });
      });
    });
    return sums;
  }
};

/// One lane of a norm's inputs.
struct NormLane {
  SliceSizes sizes;
  int lane;
  int input = 0;  // the index of its slice
  Values x;
  int channels;         // of that slice
  Segment own, joined;  // in the first pixel

  DNNSWEEP_DEVICE NormLane(Table<ChannelSlice> slices, SliceSizes sizes, int lane)
      : sizes(sizes), lane(lane) {
    // Unlike those of a binary search, these loads do not wait for each other.
    for (int i = 1; i < slices.count; ++i) input += slices.entries[i].first_pack <= lane ? 1 : 0;
    const ChannelSlice slice = slices.entries[input];
    x = slice.values;
    channels = static_cast<int>(slice.channels);
    own = Segment::in_row(0, (lane - slice.first_pack) * pack_size, channels);
    joined = {slice.first_channel + own.column, slice.first_channel + own.column, own.size};
  }

  template <class Lane>
  DNNSWEEP_DEVICE Lane in_slice(Values image) const {
    return {image, own, channels};
  }
  template <class Lane>
  DNNSWEEP_DEVICE Lane in_joined(Values image) const {
    return {image, joined, sizes.channels};
  }
  constexpr std::uint64_t in_mask(Row pixel) const {
    return std::uint64_t{pixel} * static_cast<Row>(sizes.packs) + static_cast<Row>(lane);
  }
  /// Whether every slice's channels divide into full packs.
  constexpr bool aligned() const { return sizes.channels == sizes.packs * pack_size; }
};

/// x * factor + offset.
struct alignas(16) AffinePack {
  Pack factor, offset;

  DNNSWEEP_DEVICE Pack operator()(const Pack& x) const {
    return pack_of([&](int k) { return x[k] * factor[k] + offset[k]; });
  }
};

/// What the forward pass leaves for the backward pass, for one lane.
struct NormStatistics {
  AffinePack normalised;
  Pack mean, inverse_deviation;
};

/// y = activation(normalised x * scale + shift + residual). Without `moments`, x is taken as normalised.
struct BatchNormForward {
  static constexpr auto name = "batch_norm";
  static constexpr int least_resident = 3;
  Table<ChannelSlice> x;
  SliceSizes sizes;
  Floats scale, shift;
  Values residual, y;
  Activation activation = Activation::none;
  // The rest is for training.
  Table<ChannelSlice> moments = {};
  float epsilon = 0;
  NormStatistics* statistics = nullptr;
  /// A bit for each element, set where the activation passes a gradient. It is needed only with a residual;
  /// otherwise the backward pass finds the same from x.
  std::uint8_t* mask = nullptr;

  constexpr Tiles tiles() const { return {sizes.pixels, sizes.packs}; }
  template <class Block>
  DNNSWEEP_DEVICE void operator()(const Block& block) const {
    block.each_thread([&](const TileThread& thread) {
      if (thread.lane() >= sizes.packs) return;
      const NormLane at(x, sizes, thread.lane());
      const AffinePack normalised = coefficients(thread, at);
      with_lanes(y.type, at.aligned(), [&]<class Lane>() { apply<Lane>(thread, at, normalised); });
    });
  }

 private:
  DNNSWEEP_DEVICE AffinePack coefficients(const TileThread& thread, const NormLane& at) const {
    const Floats of_input = statistics ? moments.entries[at.input].values.as<float>() : Floats{};
    const AffinePack given{scale.load(at.joined), shift.load(at.joined)};
    if (!statistics) return given;
    const Pack mean = of_input.load(at.own), variance = of_input.load(at.own.from(at.channels));
    const Pack inverse = pack_of([&](int k) { return inverse_root(variance[k] + epsilon); });
    const Pack factor = pack_of([&](int k) { return given.factor[k] * inverse[k]; });
    const AffinePack normalised{factor,
                                pack_of([&](int k) { return given.offset[k] - mean[k] * factor[k]; })};
    if (thread.band == 0 && thread.y == 0) statistics[at.lane] = {normalised, mean, inverse};
    return normalised;
  }

  DNNSWEEP_DEVICE static float inverse_root(float value) {
#ifdef __CUDACC__
    return rsqrtf(value);
#else
    return 1 / std::sqrt(value);
#endif
  }

  template <class Lane>
  DNNSWEEP_DEVICE void apply(const TileThread& thread, const NormLane& at,
                             const AffinePack& normalised) const {
    const Lane in = at.in_slice<Lane>(at.x), out = at.in_joined<Lane>(y);
    if (!residual.data) {
      return walk_rows<Lane::in_flight, RowOrder::ascending>(
          thread, sizes.pixels, [&](Row pixel) { return in.fetch(pixel); },
          [&](Row pixel, const auto& got) {
            out.store(pixel, activated(normalised(Lane::unpack(got)), activation));
          });
    }
    struct Operands {
      typename Lane::Packed x, residual;
    };
    const Lane added = at.in_joined<Lane>(residual);
    const auto fetch = [&](Row pixel) { return Operands{in.fetch(pixel), added.fetch(pixel)}; };
    const auto use = [&](Row pixel, const Operands& got) {
      Pack sum = normalised(Lane::unpack(got.x));
      sum += Lane::unpack(got.residual);
      const Pack result = activated(sum, activation);
      out.store(pixel, result);
      if (!mask) return;
      unsigned bits = 0;
      for (int k = 0; k < pack_size; ++k)
        bits |= result[k] <= 0 || result[k] >= cap_of(activation) ? 0 : 1U << k;
      mask[at.in_mask(pixel)] = static_cast<std::uint8_t>(bits);
    };
    walk_rows<Lane::in_flight, RowOrder::ascending>(thread, sizes.pixels, fetch, use);
  }
};

/// What both backward kernels read. Neither reads y.
struct NormGradient {
  Table<ChannelSlice> x;
  SliceSizes sizes;
  Values dy;
  Activation activation = Activation::none;
  const NormStatistics* statistics = nullptr;
  const std::uint8_t* mask = nullptr;

  constexpr Tiles tiles() const { return {sizes.pixels, sizes.packs}; }

  template <class Lane>
  struct Operands {
    typename Lane::Packed x, dy;
    unsigned bits;
  };
  template <class Lane>
  DNNSWEEP_DEVICE Operands<Lane> fetch(const NormLane& at, Row pixel) const {
    return {at.in_slice<Lane>(at.x).fetch(pixel), at.in_joined<Lane>(dy).fetch(pixel),
            mask ? mask[at.in_mask(pixel)] : 0U};
  }
  /// The gradient before the activation.
  template <class Lane>
  DNNSWEEP_DEVICE Pack passed(const Operands<Lane>& got, const AffinePack& normalised) const {
    const Pack given = Lane::unpack(got.dy);
    if (mask) return pack_of([&](int k) { return (got.bits >> k & 1) != 0 ? given[k] : 0; });
    return passed_back(given, normalised(Lane::unpack(got.x)), activation);
  }
};

/// Sums g and g * (x - mean), where g is the gradient before the activation. From these it writes the
/// gradients of the scale and the shift, and the part of dx that comes through the moments, as a function of
/// x.
struct BatchNormGradientSums : NormGradient {
  static constexpr auto name = "batch_norm_gradient_sums";
  static constexpr int least_resident = 2;
  TileTotals* totals = nullptr;
  float* dscale = nullptr;
  bool adds_to_scale = false;
  float* dshift = nullptr;
  bool adds_to_shift = false;
  AffinePack* through_moments = nullptr;  // for each lane

  template <class Block>
  DNNSWEEP_DEVICE void operator()(const Block& block) const {
    sum_lanes(
        block, tiles(), totals, [&](const TileThread& thread) { return sums_of(thread); },
        [&](int lane, int k, float sum, float centred) { finish(lane, k, sum, centred); });
  }

 private:
  DNNSWEEP_DEVICE SumPair sums_of(const TileThread& thread) const {
    const NormStatistics saved = statistics[thread.lane()];
    const NormLane at(x, sizes, thread.lane());
    SumPair sums;
    with_lanes(dy.type, at.aligned(), [&]<class Lane>() {
      const auto use = [&](Row, const Operands<Lane>& got) {
        const Pack in = Lane::unpack(got.x), g = passed(got, saved.normalised);
        sums.first += g;
        sums.second += pack_of([&](int k) { return g[k] * (in[k] - saved.mean[k]); });
      };
      walk_rows<Lane::in_flight, RowOrder::descending>(
          thread, sizes.pixels, [&](Row pixel) { return fetch<Lane>(at, pixel); }, use);
    });
    return sums;
  }

  DNNSWEEP_DEVICE void finish(int lane, int k, float sum, float centred) const {
    const NormStatistics& saved = statistics[lane];
    const float of_scale = centred * saved.inverse_deviation[k];
    const float weight = -saved.normalised.factor[k] / static_cast<float>(sizes.pixels);
    const float slope = weight * of_scale * saved.inverse_deviation[k];
    const float level = weight * sum - slope * saved.mean[k];
    const Segment columns = NormLane(x, sizes, lane).joined;
    through_moments[lane].factor.values[k] = slope;
    through_moments[lane].offset.values[k] = level;
    if (k >= columns.size) return;
    const Index channel = columns.column + k;
    dscale[channel] = of_scale + (adds_to_scale ? dscale[channel] : 0);
    dshift[channel] = sum + (adds_to_shift ? dshift[channel] : 0);
  }
};

/// Writes or adds to each input's own gradient. With a mask, it also replaces dy by g, the residual's
/// gradient.
struct BatchNormBackward : NormGradient {
  static constexpr auto name = "batch_norm_backward";
  static constexpr int least_resident = 2;
  const AffinePack* through_moments = nullptr;
  Table<ChannelSlice> dx;

  template <class Block>
  DNNSWEEP_DEVICE void operator()(const Block& block) const {
    block.each_thread([&](const TileThread& thread) {
      if (thread.lane() >= sizes.packs) return;
      const NormLane at(x, sizes, thread.lane());
      with_lanes(dy.type, at.aligned(), [&]<class Lane>() { apply<Lane>(thread, at); });
    });
  }

 private:
  template <class Lane>
  DNNSWEEP_DEVICE void apply(const TileThread& thread, const NormLane& at) const {
    const AffinePack normalised = statistics[at.lane].normalised, rest = through_moments[at.lane];
    const ChannelSlice to = dx.entries[at.input];
    const Lane out = at.in_slice<Lane>(to.values);
    struct WithEarlier {
      Operands<Lane> operands;
      typename Lane::Packed earlier;
    };
    const auto fetch_all = [&](Row pixel) {
      WithEarlier got{fetch<Lane>(at, pixel), {}};
      if (to.adds) got.earlier = out.fetch(pixel);
      return got;
    };
    const auto use = [&](Row pixel, const WithEarlier& got) {
      const Pack g = passed(got.operands, normalised);
      if (mask) at.in_joined<Lane>(dy).store(pixel, g);
      const Pack indirect = rest(Lane::unpack(got.operands.x));
      Pack sum = pack_of([&](int k) { return g[k] * normalised.factor[k] + indirect[k]; });
      if (to.adds) sum += Lane::unpack(got.earlier);
      out.store(pixel, sum);
    };
    walk_rows<Lane::in_flight, RowOrder::ascending>(thread, sizes.pixels, fetch_all, use);
  }
};

DNNSWEEP_KERNEL(BatchNormMoments);
DNNSWEEP_KERNEL(BatchNormForward);
DNNSWEEP_KERNEL(BatchNormGradientSums);
DNNSWEEP_KERNEL(BatchNormBackward);

}  // namespace dnnsweep::cudnn
