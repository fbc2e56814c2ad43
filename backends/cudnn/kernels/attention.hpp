// What attention needs between its matmuls, where no engine fuses it.
#pragma once

#include "backends/cudnn/kernels/softmax.hpp"

namespace dnnsweep::cudnn {

struct HeadSizes {
  Index batch = 1;
  Index heads = 1;
  Index length = 1;
  Index width = 1;  // of one head
};

struct HeadStrides {
  Index batch = 0;
  Index head = 0;
  Index position = 0;
};

struct CopyHeads {
  static constexpr auto name = "copy_heads";
  Values from;
  HeadStrides from_strides;
  Values to;
  HeadStrides to_strides;
  HeadSizes sizes;

  constexpr Grid grid() const { return {sizes.batch * sizes.heads * sizes.length, sizes.width}; }
  Index count() const { return grid().packs(); }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    const Segment segment = grid().segment(i);
    const Index row = grid().row_of(i), matrix = row / sizes.length;
    const auto at = [&](HeadStrides strides) {
      return segment.from(matrix / sizes.heads * strides.batch + matrix % sizes.heads * strides.head +
                          row % sizes.length * strides.position);
    };
    to.store(at(to_strides), from.load(at(from_strides)));
  }
};

/// A cache has the keys and then the values, each packed as [batch, heads, length, width].
struct CacheLayout {
  HeadSizes sizes;
  Index values_start = 0;
  Index first_position = 0;  // of the tokens that are being stored

  /// `head` counts the heads of K and then those of V.
  constexpr Index start(Index sequence, Index head, Index position) const {
    const bool is_value = head >= sizes.heads;
    const Index matrix = sequence * sizes.heads + (is_value ? head - sizes.heads : head);
    return (is_value ? values_start : 0) + (matrix * sizes.length + first_position + position) * sizes.width;
  }
};

/// Copies the keys and values of `length` positions of each sequence. In `keys`, a token's values follow its
/// keys, and the tokens are `pitch` elements apart.
struct StoreInCache {
  static constexpr auto name = "store_in_cache";
  Values keys;
  Index pitch = 0;
  Index length = 1;
  Values cache;
  CacheLayout layout;

  constexpr Grid grid() const {
    return {layout.sizes.batch * length * 2 * layout.sizes.heads, layout.sizes.width};
  }
  Index count() const { return grid().packs(); }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    const Segment segment = grid().segment(i);
    const Index row = grid().row_of(i), heads = 2 * layout.sizes.heads, token = row / heads,
                head = row % heads;
    cache.store(segment.from(layout.start(token / length, head, token % length)),
                keys.load(segment.from(token * pitch + head * layout.sizes.width)));
  }
};

/// One row of scores for each head and query. Rows are padded to whole packs, as tensor cores want them.
struct ScoreSizes {
  Index matrices = 1;
  Index queries = 1;
  Index keys = 1;

  constexpr Index rows() const { return matrices * queries; }
  constexpr Index stride() const { return packs_in(keys) * pack_size; }
};

struct SoftmaxForward {
  static constexpr auto name = "softmax";
  Floats scores;
  Values weights;
  ScoreSizes sizes;
  bool causal = false;

  Index count() const { return sizes.rows(); }
  Index width() const { return sizes.keys; }
  template <class ThreadGroup>
  DNNSWEEP_DEVICE void operator()(Index row, const ThreadGroup& group) const {
    const Index start = row * sizes.stride(), seen = causal ? row % sizes.queries + 1 : sizes.keys;
    Softmax own;
    walk_row(group, start, seen, [&](Segment segment) { own.add(scores.load(segment, -INFINITY)); });
    const Softmax softmax = own.over(group);
    const float factor = 1 / softmax.sum;
    walk_row(group, start, sizes.stride(), [&](Segment segment) {
      const Segment unmasked = Segment::in_row(start, segment.column, seen);
      weights.store(
          segment, segment.column < seen ? softmax.powers(scores.load(unmasked, -INFINITY), factor) : Pack{});
    });
  }
};

struct SoftmaxBackward {
  static constexpr auto name = "softmax_backward";
  Values weights;
  Floats weight_gradient;
  Values score_gradient;
  ScoreSizes sizes;

  Index count() const { return sizes.rows(); }
  Index width() const { return sizes.keys; }
  template <class ThreadGroup>
  DNNSWEEP_DEVICE void operator()(Index row, const ThreadGroup& group) const {
    const Index start = row * sizes.stride();
    float own = 0;
    walk_row(group, start, sizes.keys, [&](Segment segment) {
      const Pack p = weights.load(segment), g = weight_gradient.load(segment);
      own += pack_of([&](int k) { return p[k] * g[k]; }).sum();
    });
    const float expected = group.sum(own);
    walk_row(group, start, sizes.keys, [&](Segment segment) {
      const Pack p = weights.load(segment), g = weight_gradient.load(segment);
      score_gradient.store(segment, pack_of([&](int k) { return p[k] * (g[k] - expected); }));
    });
  }
};

DNNSWEEP_KERNEL(CopyHeads);
DNNSWEEP_KERNEL(StoreInCache);
DNNSWEEP_KERNEL(SoftmaxForward);
DNNSWEEP_KERNEL(SoftmaxBackward);

}  // namespace dnnsweep::cudnn
