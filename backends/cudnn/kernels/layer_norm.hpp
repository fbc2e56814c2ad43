// Layer norm. A thread group takes one row, which stays in the cache between its passes.
#pragma once

#include "backends/cudnn/kernels/elementwise.hpp"

namespace dnnsweep::cudnn {

struct Moments {
  float mean = 0;
  float inverse_deviation = 1;

  DNNSWEEP_DEVICE Pack normalised(const Pack& x) const {
    return pack_of([&](int k) { return (x[k] - mean) * inverse_deviation; });
  }
};

struct LayerNormForward {
  static constexpr auto name = "layer_norm";
  Values x, y;
  Floats scale, shift;
  Moments* moments = nullptr;
  float epsilon = 0;
  Grid grid;

  Index count() const { return grid.rows; }
  Index width() const { return grid.columns; }
  template <class ThreadGroup>
  DNNSWEEP_DEVICE void operator()(Index row, const ThreadGroup& group) const {
    const Index start = row * grid.columns;
    const auto size = static_cast<float>(grid.columns);
    float sum = 0, squares = 0;
    walk_row(group, start, grid.columns, [&](Segment segment) { sum += x.load(segment).sum(); });
    const float mean = group.sum(sum) / size;
    walk_row(group, start, grid.columns, [&](Segment segment) {
      const Pack in = x.load(segment, mean);
      squares += pack_of([&](int k) { return (in[k] - mean) * (in[k] - mean); }).sum();
    });
    const Moments found{mean, 1 / sqrtf(group.sum(squares) / size + epsilon)};
    if (group.rank == 0) moments[row] = found;
    walk_row(group, start, grid.columns, [&](Segment segment) {
      const Pack normal = found.normalised(x.load(segment));
      const Pack a = scale.load(segment.from(0)), b = shift.load(segment.from(0));
      y.store(segment, pack_of([&](int k) { return normal[k] * a[k] + b[k]; }));
    });
  }
};

struct LayerNormBackward {
  static constexpr auto name = "layer_norm_backward";
  Values x, dy, dx;
  bool adds = false;  // to what dx holds
  Floats scale;
  const Moments* moments = nullptr;
  Grid grid;

  Index count() const { return grid.rows; }
  Index width() const { return grid.columns; }
  template <class ThreadGroup>
  DNNSWEEP_DEVICE void operator()(Index row, const ThreadGroup& group) const {
    const Index start = row * grid.columns;
    const Moments found = moments[row];
    const auto scaled_gradient = [&](Segment segment) {
      const Pack g = dy.load(segment), a = scale.load(segment.from(0));
      return pack_of([&](int k) { return g[k] * a[k]; });
    };
    float sum = 0, along = 0;
    walk_row(group, start, grid.columns, [&](Segment segment) {
      const Pack g = scaled_gradient(segment), normal = found.normalised(x.load(segment));
      sum += g.sum();
      along += pack_of([&](int k) { return g[k] * normal[k]; }).sum();
    });
    const auto size = static_cast<float>(grid.columns);
    const float mean = group.sum(sum) / size, slope = group.sum(along) / size;
    walk_row(group, start, grid.columns, [&](Segment segment) {
      const Pack g = scaled_gradient(segment), normal = found.normalised(x.load(segment));
      Pack out = pack_of([&](int k) { return (g[k] - mean - normal[k] * slope) * found.inverse_deviation; });
      if (adds) out += dx.load(segment);
      dx.store(segment, out);
    });
  }
};

/// The partial sums of the scale's and the shift's gradients.
struct LayerNormSums {
  static constexpr auto name = "layer_norm_sums";
  Values x, dy;
  const Moments* moments = nullptr;
  Floats scale_partials, shift_partials;
  RowGroups rows;

  Index count() const { return rows.partials().packs(); }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    Pack scale, shift;
    rows.walk(i, [&](Index row, Segment segment) {
      const Pack g = dy.load(segment), normal = moments[row].normalised(x.load(segment));
      scale += pack_of([&](int k) { return g[k] * normal[k]; });
      shift += g;
    });
    scale_partials.store(rows.grid.segment(i), scale);
    shift_partials.store(rows.grid.segment(i), shift);
  }
};

}  // namespace dnnsweep::cudnn
