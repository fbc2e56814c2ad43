// Rotary positions on the heads of Q and K, with their RMS norms and the write to the key/value cache.
#pragma once

#include "backends/cudnn/kernels/attention.hpp"
#include "backends/cudnn/kernels/row_norm.hpp"

namespace dnnsweep::cudnn {

/// Fills a table with a row for each position: the cosines of its angles, and then their sines. The angles
/// are doubles, because a float near 100,000 is only within 0.004 of the true value.
struct RotaryAngles {
  static constexpr auto name = "rotary_angles";
  float* table = nullptr;
  Grid grid;
  Index first_position = 0;
  double base = 1;

  Index count() const { return grid.rows * grid.columns / 2; }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    const Index half = grid.columns / 2, row = i / half, pair = i % half;
    const double frequency = pow(base, -static_cast<double>(pair) / static_cast<double>(half));
    const double angle = static_cast<double>(first_position + row) * frequency;
    table[row * grid.columns + pair] = static_cast<float>(cos(angle));
    table[row * grid.columns + half + pair] = static_cast<float>(sin(angle));
  }
};

/// Each token has the heads of Q, of K and of V.
struct RotarySizes {
  Index tokens = 1;  // in all sequences
  Index length = 1;
  Index heads = 1;
  Index kv_heads = 1;
  Index head_size = 2;

  constexpr Index rotated_heads() const { return heads + kv_heads; }
  constexpr Index all_heads() const { return heads + 2 * kv_heads; }
};

/// A thread takes one pack of a head's first half, and the same pack of its second half. Without scales y may
/// be x.
struct Rotate {
  static constexpr auto name = "rotary";
  Values x, y;
  Floats angles;        // the table of RotaryAngles
  float direction = 1;  // -1 takes a gradient back
  RotarySizes sizes;
  Values cache = {};  // if there is one, it also gets K and V
  CacheLayout layout = {};
  Floats query_scale = {}, key_scale = {};
  RowMoments* query_moments = nullptr;  // of each head
  RowMoments* key_moments = nullptr;
  float epsilon = 0;

  constexpr Index visited_heads() const {
    return x.data == y.data && !cache.data ? sizes.rotated_heads() : sizes.all_heads();
  }
  constexpr Grid grid() const { return {sizes.tokens * visited_heads(), sizes.head_size / 2}; }
  Index count() const { return grid().packs(); }

  DNNSWEEP_DEVICE void operator()(Index i) const {
    const Index half = sizes.head_size / 2, row = grid().row_of(i), token = row / visited_heads();
    const Index head = row - token * visited_heads(), sequence = token / sizes.length;
    const Index position = token - sequence * sizes.length;
    const Index start = (token * sizes.all_heads() + head) * sizes.head_size;
    const Index cached = layout.start(sequence, head - sizes.heads, position);
    const bool rotates = head < sizes.rotated_heads(), is_query = head < sizes.heads;
    const bool normalises = rotates && query_scale.data;
    with_rows(half, x, {y.data, angles.data, cache.data, query_scale.data, key_scale.data},
              [&]<class Access>() {
                using Fp32 = Access::Fp32;
                const Segment at = Access::segment((i - row * packs_in(half)) * pack_size, half);
                // The head's threads together bring all of it into L1 before moments_of walks it.
                const auto first = Access::fetch(x, at.from(start)),
                           second = Access::fetch(x, at.from(start + half));
                RowMoments found;
                if (normalises) {
                  found = moments_of<Access>(start);
                  RowMoments* kept = is_query ? query_moments + token * sizes.heads + head
                                              : key_moments + token * sizes.kv_heads + (head - sizes.heads);
                  if (at.column == 0) *kept = found;
                }
                Pair pair{Access::unpack(first), Access::unpack(second)};
                const Pair cosine_and_sine = load<Fp32>({angles.data}, at.from(position * sizes.head_size));
                if (normalises) {
                  const Pair scale = load<Fp32>({is_query ? query_scale.data : key_scale.data}, at);
                  pair = {times(found.normalised(pair.first), scale.first),
                          times(found.normalised(pair.second), scale.second)};
                }
                if (rotates) pair = rotated(pair, cosine_and_sine);
                if (rotates || x.data != y.data) store<Access>(y, at.from(start), pair);
                if (cache.data && !is_query) store<Access>(cache, at.from(cached), pair);
              });
  }

 private:
  struct Pair {
    Pack first, second;
  };

  template <class Access>
  DNNSWEEP_DEVICE Pair load(Values from, Segment at) const {
    return {Access::load(from, at), Access::load(from, at.moved(sizes.head_size / 2))};
  }
  template <class Access>
  DNNSWEEP_DEVICE void store(Values to, Segment at, const Pair& pair) const {
    Access::store(to, at, pair.first);
    Access::store(to, at.moved(sizes.head_size / 2), pair.second);
  }

  /// Each of a head's few threads reads all of it, which saves a launch.
  template <class Access>
  DNNSWEEP_DEVICE RowMoments moments_of(Index start) const {
    float squares = 0;
    for (Index column = 0; column < sizes.head_size; column += pack_size) {
      const Pack in = Access::load(x, Access::segment(column, sizes.head_size).from(start));
      squares += times(in, in).sum();
    }
    return RowMoments::of(0, squares, sizes.head_size, epsilon);
  }

  DNNSWEEP_DEVICE Pair rotated(const Pair& pair, const Pair& cosine_and_sine) const {
    const Pack &a = pair.first, &b = pair.second, &cosine = cosine_and_sine.first;
    const Pack sine = pack_of([&](int k) { return direction * cosine_and_sine.second[k]; });
    return {pack_of([&](int k) { return a[k] * cosine[k] - b[k] * sine[k]; }),
            pack_of([&](int k) { return b[k] * cosine[k] + a[k] * sine[k]; })};
  }
};

DNNSWEEP_KERNEL(RotaryAngles);
DNNSWEEP_KERNEL(Rotate);

}  // namespace dnnsweep::cudnn
