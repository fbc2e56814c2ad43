// RMS norm. A thread group takes one row, which stays in the cache between its passes.
#pragma once

#include "backends/cudnn/kernels/elementwise.hpp"

namespace dnnsweep::cudnn {

/// 1 / sqrt(mean(x^2) + epsilon) of one row, for every thread of the group.
template <class ThreadGroup>
DNNSWEEP_DEVICE float inverse_rms(const ThreadGroup& group, Values x, Index start, Index columns,
                                  float epsilon) {
  float squares = 0;
  walk_row(group, start, columns, [&](Segment segment) {
    const Pack in = x.load(segment);
    squares += pack_of([&](int k) { return in[k] * in[k]; }).sum();
  });
  return 1 / sqrtf(group.sum(squares) / static_cast<float>(columns) + epsilon);
}

DNNSWEEP_DEVICE Pack rms_normalised(const Pack& x, float inverse, const Pack& scale) {
  return pack_of([&](int k) { return x[k] * inverse * scale[k]; });
}

struct RmsNormForward {
  static constexpr auto name = "rms_norm";
  Values x, y;
  Floats scale;
  float* inverses = nullptr;  // the inverse_rms of each row
  float epsilon = 0;
  Grid grid;

  Index count() const { return grid.rows; }
  Index width() const { return grid.columns; }
  template <class ThreadGroup>
  DNNSWEEP_DEVICE void operator()(Index row, const ThreadGroup& group) const {
    const Index start = row * grid.columns;
    const float inverse = inverse_rms(group, x, start, grid.columns, epsilon);
    if (group.rank == 0) inverses[row] = inverse;
    walk_row(group, start, grid.columns, [&](Segment segment) {
      y.store(segment, rms_normalised(x.load(segment), inverse, scale.load(segment.from(0))));
    });
  }
};

/// Rows that are stored in runs, with `gap` other rows after each run, as the heads of Q are among those of K
/// and V.
struct SpacedRows {
  Grid grid;
  Index run = 1;
  Index gap = 0;

  constexpr Index start(Index row) const { return (gap == 0 ? row : row + row / run * gap) * grid.columns; }
};

/// dx may be dy.
struct RmsNormBackward {
  static constexpr auto name = "rms_norm_backward";
  Values x, dy, dx;
  bool adds = false;  // to what dx holds
  Floats scale;
  const float* inverses = nullptr;
  SpacedRows rows;

  Index count() const { return rows.grid.rows; }
  Index width() const { return rows.grid.columns; }
  template <class ThreadGroup>
  DNNSWEEP_DEVICE void operator()(Index row, const ThreadGroup& group) const {
    const Index start = rows.start(row), columns = rows.grid.columns;
    const float inverse = inverses[row];
    const auto scaled_gradient = [&](Segment segment) {
      return rms_normalised(dy.load(segment), inverse, scale.load(segment.from(0)));
    };
    float along = 0;
    walk_row(group, start, columns, [&](Segment segment) {
      const Pack g = scaled_gradient(segment), in = x.load(segment);
      along += pack_of([&](int k) { return g[k] * in[k]; }).sum();
    });
    const float slope = group.sum(along) / static_cast<float>(columns) * inverse * inverse;
    walk_row(group, start, columns, [&](Segment segment) {
      const Pack g = scaled_gradient(segment), in = x.load(segment);
      Pack out = pack_of([&](int k) { return g[k] - in[k] * slope; });
      if (adds) out += dx.load(segment);
      dx.store(segment, out);
    });
  }
};

/// The partial sums of the scale's gradient.
struct RmsNormSums {
  static constexpr auto name = "rms_norm_sums";
  Values x, dy;
  const float* inverses = nullptr;
  Floats partials;
  SpacedRows rows;
  RowGroups groups;

  Index count() const { return groups.partials().packs(); }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    Pack sum;
    groups.walk(i, [&](Index row, Segment columns) {
      const Segment segment = columns.from(rows.start(row));
      sum += rms_normalised(x.load(segment), inverses[row], dy.load(segment));
    });
    partials.store(groups.grid.segment(i), sum);
  }
};

}  // namespace dnnsweep::cudnn
