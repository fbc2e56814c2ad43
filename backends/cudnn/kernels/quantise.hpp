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

/// Saturates and rounds to nearest, ties to even.
DNNSWEEP_DEVICE std::uint64_t eight_bit_pack(const Pack& x, Type type) {
  static_assert(pack_size == sizeof(std::uint64_t));
  std::uint64_t bytes = 0;
  switch (type) {
    case Type::fp8:
      for (int k = 0; k < pack_size; k += 2)
        bytes |= std::uint64_t{__nv_cvt_float2_to_fp8x2({x[k], x[k + 1]}, __NV_SATFINITE, __NV_E4M3)}
                 << (8 * k);
      break;
    case Type::int8:
      for (int k = 0; k < pack_size; ++k) {
        const auto integer = static_cast<int>(rintf(fminf(fmaxf(x[k], -128), 127)));
        bytes |= std::uint64_t{static_cast<std::uint8_t>(integer)} << (8 * k);
      }
      break;
    case Type::fp32:
    case Type::bf16:
    case Type::fp16:
    case Type::int32:
      break;
  }
  return bytes;
}

/// Divides a matrix by its scales and rounds it to 8 bits. What `padded` has beyond `grid` becomes zero, and
/// its rows are whole packs.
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
  const std::int32_t* source_rows = nullptr;  // of each row of `padded`, if they are rearranged; -1 for zeros

  constexpr Index count() const { return padded.packs(); }
  DNNSWEEP_DEVICE void operator()(Index thread) const {
    const Index i = count() - 1 - thread;  // the rows that were written last may still be in the cache
    const Index row = source_rows ? source_rows[padded.row_of(i)] : padded.row_of(i);
    const Index column = padded.segment(i).column;
    Pack scaled;
    if (row >= 0 && row < grid.rows && column < grid.columns) {
      const Pack in = x.load(Segment::in_row(row * grid.columns, column, grid.columns));
      if (scales) {
        const float scale = scales[row / rows_per_scale];
        scaled = pack_of([&](int k) { return in[k] / scale; });
      } else {
        scaled = pack_of([&](int k) { return in[k] * inverse_scale; });
      }
    }
    packs[i] = eight_bit_pack(scaled, type);
  }
};

/// y = activation(sums * scales + bias + residual). The sums are int32 or fp32, in rows that may be longer.
/// `packs` gets y in 8 bits, and needs rows of whole packs. Either of the two may be null.
struct Dequantise {
  static constexpr auto name = "dequantise";
  Values sums;
  Index sum_columns = 0;
  Floats scales, bias;  // either may be null
  Values residual, y;
  Activation activation = Activation::none;
  Grid grid;
  std::uint64_t* packs = nullptr;
  Type type = Type::int8;
  float inverse_scale = 1;
  Index rows_per_matrix = 0;  // of a batch, in which each matrix has scales of its own

  constexpr Index count() const { return grid.packs(); }
  DNNSWEEP_DEVICE void operator()(Index thread) const {
    const Index i = count() - 1 - thread;  // as in Quantise
    const Segment segment = grid.segment(i), of_sums = segment.from(grid.row_of(i) * sum_columns);
    Pack sum =
        sums.type == Type::int32 ? sums.as<std::int32_t>().load(of_sums) : sums.as<float>().load(of_sums);
    if (scales.data) {
      const Index matrix = rows_per_matrix == 0 ? 0 : grid.row_of(i) / rows_per_matrix;
      const Pack factors = scales.load(segment.from(matrix * grid.columns));
      sum = pack_of([&](int k) { return sum[k] * factors[k]; });
    }
    if (bias.data) sum += bias.load(segment.from(0));
    if (residual.data) sum += residual.load(segment);
    sum = activated(sum, activation);
    if (y.data) y.store(segment, sum);
    if (packs) packs[i] = eight_bit_pack(pack_of([&](int k) { return sum[k] * inverse_scale; }), type);
  }
};

/// Copies the pixels of 8-bit images that a 1 x 1 filter with a stride reads. A pixel has whole `words`.
struct Subsample {
  static constexpr auto name = "subsample";
  const uint4* x = nullptr;
  uint4* y = nullptr;
  Index images = 0, words = 0;
  Grid from, to;  // the pixels of one image
  Index stride = 1;

  Index count() const { return images * to.rows * to.columns * words; }
  DNNSWEEP_DEVICE void operator()(Index i) const {
    const Index pixel = i / words, row = pixel / to.columns, image = row / to.rows;
    const Index source_row = image * from.rows + (row - image * to.rows) * stride;
    const Index source = source_row * from.columns + (pixel - row * to.columns) * stride;
    y[i] = x[source * words + i - pixel * words];
  }
};

DNNSWEEP_KERNEL(LargestMagnitudes);
DNNSWEEP_KERNEL(Quantise);
DNNSWEEP_KERNEL(Dequantise);
DNNSWEEP_KERNEL(Subsample);

}  // namespace dnnsweep::cudnn
