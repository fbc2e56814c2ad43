// Converting to int8 and fp8, and scaling the sums of an 8-bit matmul back.
#pragma once

#include <cuda_fp8.h>

#include "backends/cudnn/kernels/elementwise.hpp"

namespace dnnsweep::cudnn {

/// The largest magnitude in each row.
struct LargestMagnitudes {
  static constexpr auto name = "largest_magnitudes";
  Values x;
  Grid grid;
  float* largest = nullptr;

  Index count() const { return grid.rows; }
  Index width() const { return grid.columns; }
  template <class ThreadGroup>
  DNNSWEEP_DEVICE void operator()(Index row, const ThreadGroup& group) const {
    float own = 0;
    walk_row(group, row * grid.columns, grid.columns, [&](Segment segment) {
      for (const float value : x.load(segment).values) own = fmaxf(own, fabsf(value));
    });
    own = group.max(own);
    if (group.rank == 0) largest[row] = own;
  }
};

/// Divides a matrix by its scales, saturates, and rounds to nearest, ties to even. What `padded` has beyond
/// `grid` becomes zero, and its rows are whole packs.
struct Quantise {
  static constexpr auto name = "quantise";
  Values x;
  Grid grid;
  std::uint64_t* packs = nullptr;
  Grid padded;
  Type type = Type::int8;
  float inverse_scale = 1;        // of an input, whose scale is a power of two
  const float* scales = nullptr;  // of a weight
  Index rows_per_scale = 1;

  Index count() const { return padded.packs(); }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    static_assert(pack_size == sizeof *packs);
    const Index row = padded.row_of(i), column = padded.segment(i).column;
    std::uint64_t bytes = 0;
    if (row < grid.rows && column < grid.columns) {
      const Pack in = x.load(Segment::in_row(row * grid.columns, column, grid.columns));
      for (int k = 0; k < pack_size; ++k) {
        const float scaled = scales ? in[k] / scales[row / rows_per_scale] : in[k] * inverse_scale;
        bytes |= std::uint64_t{byte_of(scaled)} << (8 * k);
      }
    }
    packs[i] = bytes;
  }

  DNNSWEEP_DEVICE std::uint8_t byte_of(float value) const {
    if (type == Type::fp8) return __nv_cvt_float_to_fp8(value, __NV_SATFINITE, __NV_E4M3);
    return static_cast<std::uint8_t>(static_cast<int>(rintf(fminf(fmaxf(value, -128), 127))));
  }
};

/// y = activation(sums * scales + bias + residual). The sums are int32 or fp32, in rows that may be longer.
struct Dequantise {
  static constexpr auto name = "dequantise";
  Values sums;
  Index sum_columns = 0;
  Floats scales, bias;  // either may be null
  Values residual, y;
  Activation activation = Activation::none;
  Grid grid;

  Index count() const { return grid.packs(); }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    const Segment segment = grid.segment(i), of_sums = segment.from(grid.row_of(i) * sum_columns);
    Pack sum =
        sums.type == Type::int32 ? sums.as<std::int32_t>().load(of_sums) : sums.as<float>().load(of_sums);
    if (scales.data) {
      const Pack factors = scales.load(segment.from(0));
      sum = pack_of([&](int k) { return sum[k] * factors[k]; });
    }
    if (bias.data) sum += bias.load(segment.from(0));
    if (residual.data) sum += residual.load(segment);
    y.store(segment, activated(sum, activation));
  }
};

}  // namespace dnnsweep::cudnn
