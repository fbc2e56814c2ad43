// Layer norm and RMS norm, which is layer norm without the mean and the shift. A thread group takes a row,
// and each thread keeps its part in registers between the passes, as far as it fits.
#pragma once

#include <algorithm>
#include <bit>

#include "backends/cudnn/kernels/result.hpp"
#include "backends/cudnn/kernels/row_share.hpp"

namespace dnnsweep::cudnn {

enum class RowNorm { layer, rms };

struct RowMoments {
  float mean = 0;
  float inverse_deviation = 1;

  DNNSWEEP_DEVICE static RowMoments of(float mean, float squares, Index count, float epsilon) {
    return {mean, 1 / sqrtf(squares / static_cast<float>(count) + epsilon)};
  }
  DNNSWEEP_DEVICE Pack normalised(const Pack& x) const {
    return pack_of([&](int k) { return (x[k] - mean) * inverse_deviation; });
  }
};

DNNSWEEP_DEVICE Pack times(const Pack& a, const Pack& b) {
  return pack_of([&](int k) { return a[k] * b[k]; });
}

template <RowNorm norm>
struct RowNormForward {
  static constexpr bool centred = norm == RowNorm::layer;
  static constexpr auto name = centred ? "layer_norm" : "rms_norm";
  Values x, y;
  float inverse_scale = 1;  // of y, if it has 8 bits
  Floats scale, shift;
  RowMoments* moments = nullptr;
  float epsilon = 0;
  Grid grid;

  Index count() const { return grid.rows; }
  Index width() const { return grid.columns; }
  template <class ThreadGroup>
  DNNSWEEP_DEVICE void operator()(Index row, const ThreadGroup& group) const {
    with_rows(grid.columns, x, {y.data, scale.data, shift.data}, [&]<class Access>() {
      constexpr int held = Access::packs_of(4);
      const Index start = row * grid.columns;
      const auto share = RowShare<Access>::of(group, grid.columns);
      const HeldRow<Access, held> in(share, x, start);
      // With few rows a thread has one pack, and then it waits for memory only once.
      const HeldRow<typename Access::Fp32, 1> a(share, {scale.data}, 0),
          b(share, {centred ? shift.data : nullptr}, 0);

      float mean = 0, squares = 0;
      if (centred) {
        share.template walk<held>([&](int n, Segment at) { mean += in(n, at).sum(); });
        mean = group.sum(mean) / static_cast<float>(grid.columns);
      }
      share.template walk<held>([&](int n, Segment at) {
        const Pack values = in(n, at),
                   gaps = pack_of([&](int k) { return k < at.size ? values[k] - mean : 0; });
        squares += times(gaps, gaps).sum();
      });
      const RowMoments found = RowMoments::of(mean, group.sum(squares), grid.columns, epsilon);
      if (group.rank == 0) moments[row] = found;
      share.template walk<held>([&](int n, Segment at) {
        Pack out = times(found.normalised(in(n, at)), a(n, at));
        if (centred) out += b(n, at);
        store_result<Access>(y, inverse_scale, at.from(start), out);
      });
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

/// Writes dx, which may be dy, and the partial sums of the parameters' gradients. A thread group takes every
/// n-th row, and each of its threads the same columns in all of them.
template <RowNorm norm>
struct RowNormBackward {
  static constexpr bool centred = norm == RowNorm::layer;
  static constexpr auto name = centred ? "layer_norm_backward" : "rms_norm_backward";
  Values x, dy;
  Values dx;          // null if x takes no gradient
  bool adds = false;  // to what dx holds
  Floats scale;
  const RowMoments* moments = nullptr;
  Floats scale_partials, shift_partials;
  SpacedRows rows;
  Index groups = 1;

  /// A group has a thread for each pack, rounded up to a power of two from 32 to 512. The kernel takes up to
  /// 128 registers, so about 2^16 threads fill a card.
  static constexpr Index groups_for(Grid grid) {
    constexpr Index threads = 1 << 16, least_rows = 8;
    const auto size = static_cast<Index>(std::bit_ceil<std::uint64_t>(packs_in(grid.columns)));
    return lesser(divide_up(grid.rows, least_rows), threads / std::clamp<Index>(size, 32, 512));
  }

  Index count() const { return groups; }
  Index width() const { return rows.grid.columns; }
  template <class ThreadGroup>
  DNNSWEEP_DEVICE void operator()(Index i, const ThreadGroup& group) const {
    with_rows(rows.grid.columns, x, {dy.data, dx.data, scale.data, scale_partials.data, shift_partials.data},
              [&]<class Access>() { run<Access>(i, group); });
  }

 private:
  template <class Access>
  struct Operands {
    Index start;
    HeldRow<Access, 1> x, dy, dx;
    RowMoments moments;
  };

  template <class Access, class ThreadGroup>
  DNNSWEEP_DEVICE void run(Index i, const ThreadGroup& group) const {
    using Fp32 = Access::Fp32;
    const Index columns = rows.grid.columns;
    const float inverse_count = 1 / static_cast<float>(columns);
    const auto share = RowShare<Access>::of(group, columns);
    const auto fetch = [&](Index row) {
      const Index start = rows.start(row);
      return Operands<Access>{start,
                              {share, x, start},
                              {share, dy, start},
                              {share, {adds ? dx.data : nullptr, dx.type}, start},
                              {centred ? moments[row].mean : 0, moments[row].inverse_deviation}};
    };
    const HeldRow<Fp32, 1> factors(share, {scale.data}, 0);
    Pack of_scale, of_shift;  // the sums of the thread's first pack; those of later packs are in memory

    // In 16 bits the registers have room for the next row, whose loads are in flight during this row's work.
    constexpr bool reads_ahead = Access::packs_of(2) == 2;
    Operands<Access> next = fetch(i);
    for (Index row = i; row < rows.grid.rows; row += groups) {
      if (!reads_ahead && row != i) next = fetch(row);
      const Operands<Access> in = next;
      if (reads_ahead && row + groups < rows.grid.rows) next = fetch(row + groups);

      float mean = 0, slope = 0;
      share.template walk<1>([&](int n, Segment at) {
        const auto add = [&](Pack& held, Floats partials, Pack term) {
          if (n == 0) return held += term;
          if (row != i) term += Fp32::load({partials.data}, at.from(i * columns));
          Fp32::store({partials.data}, at.from(i * columns), term);
        };
        const Pack g = in.dy(n, at), along = times(g, in.moments.normalised(in.x(n, at))), a = factors(n, at);
        add(of_scale, scale_partials, along);
        slope += times(along, a).sum();
        if (!centred) return;
        add(of_shift, shift_partials, g);
        mean += times(g, a).sum();
      });
      if (!dx.data) continue;
      if (centred) mean = group.sum(mean) * inverse_count;
      slope = group.sum(slope) * inverse_count;
      share.template walk<1>([&](int n, Segment at) {
        const Pack g = times(in.dy(n, at), factors(n, at)), normal = in.moments.normalised(in.x(n, at));
        Pack out =
            pack_of([&](int k) { return (g[k] - mean - normal[k] * slope) * in.moments.inverse_deviation; });
        if (adds) out += in.dx(n, at);
        Access::store(dx, at.from(in.start), out);
      });
    }
    share.template walk_first<1>([&](int /*n*/, Segment at) {
      Fp32::store({scale_partials.data}, at.from(i * columns), of_scale);
      if (centred) Fp32::store({shift_partials.data}, at.from(i * columns), of_shift);
    });
  }
};

DNNSWEEP_KERNEL(RowNormForward<RowNorm::layer>);
DNNSWEEP_KERNEL(RowNormForward<RowNorm::rms>);
DNNSWEEP_KERNEL(RowNormBackward<RowNorm::layer>);
DNNSWEEP_KERNEL(RowNormBackward<RowNorm::rms>);

}  // namespace dnnsweep::cudnn
