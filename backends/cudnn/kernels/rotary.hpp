// Rotary positions on the heads of Q and K, with their RMS norms.
#pragma once

#include "backends/cudnn/kernels/rms_norm.hpp"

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
/// be x, and then V is not touched.
struct Rotate {
  static constexpr auto name = "rotary";
  Values x, y;
  Floats angles;        // the table of RotaryAngles
  float direction = 1;  // -1 takes a gradient back
  RotarySizes sizes;
  Floats query_scale = {}, key_scale = {};
  float* query_inverses = nullptr;  // the inverse_rms of each head
  float* key_inverses = nullptr;
  float epsilon = 0;

  constexpr Index visited_heads() const {
    return x.data == y.data ? sizes.rotated_heads() : sizes.all_heads();
  }
  constexpr Grid grid() const { return {sizes.tokens * visited_heads(), sizes.head_size / 2}; }
  Index count() const { return grid().packs(); }

  DNNSWEEP_DEVICE void operator()(Index i) const {
    const Index row = grid().row_of(i), token = row / visited_heads(), head = row - token * visited_heads();
    const Index start = (token * sizes.all_heads() + head) * sizes.head_size, half = sizes.head_size / 2;
    const Segment columns = grid().segment(i);
    Pair pair = load(x, columns, start);
    if (head < sizes.rotated_heads()) {
      if (query_scale.data) pair = normalised(pair, columns, start, token, head);
      pair = rotated(pair, load(angles, columns, token % sizes.length * sizes.head_size));
    }
    y.store(columns.from(start), pair.first);
    y.store(columns.from(start + half), pair.second);
  }

 private:
  struct Pair {
    Pack first, second;
  };
  struct OneThread {
    int rank = 0;
    int size = 1;

    constexpr float sum(float value) const { return value; }
  };

  template <class Source>
  DNNSWEEP_DEVICE Pair load(const Source& from, Segment columns, Index start) const {
    return {from.load(columns.from(start)), from.load(columns.from(start + sizes.head_size / 2))};
  }

  /// Each of a head's few threads reads all of it, which saves a launch.
  DNNSWEEP_DEVICE Pair normalised(const Pair& pair, Segment columns, Index start, Index token,
                                  Index head) const {
    const bool is_query = head < sizes.heads;
    const float inverse = inverse_rms(OneThread{}, x, start, sizes.head_size, epsilon);
    float* kept = is_query ? query_inverses + token * sizes.heads + head
                           : key_inverses + token * sizes.kv_heads + (head - sizes.heads);
    if (columns.column == 0) *kept = inverse;
    const Pair scale = load(is_query ? query_scale : key_scale, columns, 0);
    return {rms_normalised(pair.first, inverse, scale.first),
            rms_normalised(pair.second, inverse, scale.second)};
  }

  DNNSWEEP_DEVICE Pair rotated(const Pair& pair, const Pair& cosine_and_sine) const {
    const Pack &a = pair.first, &b = pair.second, &cosine = cosine_and_sine.first;
    const Pack sine = pack_of([&](int k) { return direction * cosine_and_sine.second[k]; });
    return {pack_of([&](int k) { return a[k] * cosine[k] - b[k] * sine[k]; }),
            pack_of([&](int k) { return b[k] * cosine[k] + a[k] * sine[k]; })};
  }
};

}  // namespace dnnsweep::cudnn
