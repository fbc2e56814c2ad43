// Biases, residuals and activations, and the sums over rows that give a vector's gradient.
#pragma once

#include "backends/cudnn/kernels/row_share.hpp"
#include "models/graph/ops.hpp"

namespace dnnsweep::cudnn {

constexpr float cap_of(Activation activation) { return activation == Activation::relu6 ? 6 : INFINITY; }

/// Propagates NaN, so that a run that diverges shows it.
DNNSWEEP_DEVICE Pack activated(const Pack& x, Activation activation) {
  const float low = activation == Activation::none ? -INFINITY : 0, high = cap_of(activation);
  // For nested conditions, nvcc would branch on every element.
  const Pack raised = pack_of([&](int k) { return x[k] < low ? low : x[k]; });
  return pack_of([&](int k) { return raised[k] > high ? high : raised[k]; });
}

/// The gradient before an activation. `at` may be the activation's input or its output.
DNNSWEEP_DEVICE Pack passed_back(const Pack& gradient, const Pack& at, Activation activation) {
  if (activation == Activation::none) return gradient;
  const float cap = cap_of(activation);
  return pack_of([&](int k) { return at[k] <= 0 || at[k] >= cap ? 0 : gradient[k]; });
}

/// y = activation(x + bias + residual). y may be x.
struct EpilogueForward {
  static constexpr auto name = "epilogue";
  Values x, bias, residual, y;
  Activation activation = Activation::none;
  Grid grid;

  Index count() const { return grid.packs(); }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    const Segment segment = grid.segment(i);
    Pack sum = x.load(segment);
    if (bias.data) sum += bias.load(segment.from(0));
    if (residual.data) sum += residual.load(segment);
    y.store(segment, activated(sum, activation));
  }
};

/// Copies values to another type.
struct Convert {
  static constexpr auto name = "convert";
  Values from, to;
  Index size = 0;

  Index count() const { return packs_in(size); }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    const Segment segment = Segment::in_row(0, i * pack_size, size);
    to.store(segment, from.load(segment));
  }
};

/// A sum over rows takes two or three launches, so that it uses the whole device however few the columns are.
/// In the first, each thread adds one segment of every n-th row, which leaves n rows of partial sums.
struct RowGroups {
  Grid grid;
  Index groups = 1;

  static constexpr RowGroups of(Grid grid) {
    constexpr Index threads = 1 << 17, least_rows = 8;
    return {grid, lesser(divide_up(grid.rows, least_rows), divide_up(threads, packs_in(grid.columns)))};
  }
  constexpr Grid partials() const { return {groups, grid.columns}; }
};

/// The most rows of partial sums that one thread group adds up.
inline constexpr Index most_partial_rows = 1024;

/// Adds up one segment of every row, and gives the result to all threads of the group. `first` is the segment
/// in the first row.
template <class ThreadGroup>
DNNSWEEP_DEVICE Pack sum_of_rows(const ThreadGroup& group, Floats values, Grid grid, Segment first) {
  Pack own;
  for (Index row = group.rank; row < grid.rows; row += group.size)
    own += values.load(first.moved(row * grid.columns));
  return pack_of([&](int k) { return group.sum(own[k]); });
}

/// The later launches: a thread group adds up one pack of columns in one band of rows.
struct SumColumns {
  static constexpr auto name = "sum_columns";
  Floats partials, sums;
  bool adds = false;  // to what `sums` holds
  Grid grid;

  /// The sums have a row for each band.
  static constexpr Grid sums_of(Grid grid) { return {divide_up(grid.rows, most_partial_rows), grid.columns}; }

  Index count() const { return sums_of(grid).packs(); }
  Index width() const { return lesser(grid.rows, most_partial_rows) * pack_size; }
  template <class ThreadGroup>
  DNNSWEEP_DEVICE void operator()(Index i, const ThreadGroup& group) const {
    const Segment segment = grid.segment(i);
    const Index first_row = grid.row_of(i) * most_partial_rows;
    const Grid band{lesser(grid.rows - first_row, most_partial_rows), grid.columns};
    Pack total = sum_of_rows(group, partials, band, segment.from(first_row * grid.columns));
    if (group.rank != 0) return;
    if (adds) total += sums.load(segment);
    sums.store(segment, total);
  }
};

/// Takes a gradient back through the activation that gave y, and starts the sum for a bias.
struct EpilogueBackward {
  static constexpr auto name = "epilogue_backward";
  Values gradient, y;
  Floats partials;  // null without a bias
  Activation activation = Activation::none;
  RowGroups rows;
  Values passed = gradient;         // the result, whose rows are packed
  Index pitch = rows.grid.columns;  // the distance between the rows of `gradient` and of y

  Index count() const { return rows.partials().packs(); }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    // The bitwise or divides by the size of a pack only if both lengths do.
    with_rows(rows.grid.columns | pitch, gradient, {y.data, passed.data}, [&]<class Access>() {
      // The activation is tested outside the loop, where a branch would keep the loads apart.
      if (activation == Activation::none)
        return walk<Access>(i, [&](Segment at) { return Access::load(gradient, at); });
      walk<Access>(i, [&](Segment at) {
        return passed_back(Access::load(gradient, at), Access::load(y, at), activation);
      });
    });
  }

  /// A thread has the loads of two rows in flight. It reads a last row that has no partner twice.
  template <class Access, class Load>
  DNNSWEEP_DEVICE void walk(Index i, Load load) const {
    const Segment segment = rows.grid.segment(i);
    const bool stores = activation != Activation::none || passed.data != gradient.data;
    Pack sum;
    const auto finish = [&](Index row, const Pack& pack) {
      if (stores) Access::store(passed, segment.from(row * rows.grid.columns), pack);
      sum += pack;
    };
    for (Index row = rows.grid.row_of(i); row < rows.grid.rows; row += 2 * rows.groups) {
      const Index next = row + rows.groups < rows.grid.rows ? row + rows.groups : row;
      const Pack first = load(segment.from(row * pitch)), second = load(segment.from(next * pitch));
      finish(row, first);
      if (next != row) finish(next, second);
    }
    if (partials.data) partials.store(segment, sum);
  }
};

DNNSWEEP_DEVICE float normal_distribution(float x) { return 0.5F * (1 + erff(x * 0.70710678F)); }
DNNSWEEP_DEVICE float normal_density(float x) { return 0.39894228F * expf(-0.5F * x * x); }

struct GeluForward {
  static constexpr auto name = "gelu";
  Values x, y;
  Index size = 0;

  Index count() const { return packs_in(size); }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    const Segment segment = Segment::in_row(0, i * pack_size, size);
    const Pack in = x.load(segment);
    y.store(segment, pack_of([&](int k) { return in[k] * normal_distribution(in[k]); }));
  }
};

/// In place.
struct GeluBackward {
  static constexpr auto name = "gelu_backward";
  Values x, gradient;
  Index size = 0;

  Index count() const { return packs_in(size); }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    const Segment segment = Segment::in_row(0, i * pack_size, size);
    const Pack in = x.load(segment), dy = gradient.load(segment);
    gradient.store(segment, pack_of([&](int k) {
                     return dy[k] * (normal_distribution(in[k]) + in[k] * normal_density(in[k]));
                   }));
  }
};

DNNSWEEP_KERNEL(EpilogueForward);
DNNSWEEP_KERNEL(Convert);
DNNSWEEP_KERNEL(SumColumns);
DNNSWEEP_KERNEL(EpilogueBackward);
DNNSWEEP_KERNEL(GeluForward);
DNNSWEEP_KERNEL(GeluBackward);

}  // namespace dnnsweep::cudnn
