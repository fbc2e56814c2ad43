// Matmuls on cuBLASLt, in row-major terms.
#pragma once

#include "backends/cudnn/lowering.hpp"
#include "backends/lowering/memory_plan.hpp"

namespace dnnsweep::cudnn {

/// A row-major matrix at the start of a buffer. Those of a batch follow one another, unless they are picked.
struct Matrix {
  Array array;
  Grid grid;
  Index stride = grid.columns;
  bool is_transposed = false;  // in the matmul; `grid` is as stored
  /// Which of the buffer's matrices each matmul of a batch takes. Empty for the first ones, in order.
  std::vector<std::int32_t> picks = {};
  Index alignment = buffer_alignment;  // of the buffer, in bytes

  Matrix transposed() const { return {array, grid, stride, !is_transposed, picks, alignment}; }
  Index size() const { return grid.rows * stride; }
  /// Where the i-th matrix of a batch starts, in elements.
  Index start_of(Index i) const { return (picks.empty() ? i : picks[i]) * size(); }
};

/// out = relu(factor * left * right + addend + bias), summed in fp32. `out` may be fp32 for 16-bit operands.
/// 8-bit operands need `right` transposed. Those in int8 give int32, and take none of the options.
struct Matmul {
  Matrix left, right, out;
  Buffer addend = {};  // laid out as `out`, and perhaps the same
  Buffer bias = {};    // one value a column, in the type of `out`
  bool relu = false;
  float factor = 1;
  Index batch = 1;
  Buffer scale = {};  // in fp8: its first fp32 value is one more factor
  /// One bit for each element of `out`, of relu_mask_bytes(). With `relu` it is written; without, it is read,
  /// and `out` is zero where the ReLU's input was negative.
  Buffer mask = {};
  /// For an `out` in fp8: one fp32 value that multiplies the result. The addend and the bias then keep the
  /// case's type.
  Buffer out_scale = {};
};

Index relu_mask_bytes(Grid grid);

/// Writes a term of a gradient.
Matmul matmul_into(Destination destination, Grid grid, const Matrix& left, const Matrix& right);
/// Where a matmul is to write the gradient of a weight.
Destination weight_gradient(GpuLowering& gpu, TensorId weight);

/// Returns false, and emits nothing, where cuBLASLt has no kernel. If any operand has picks, the call takes
/// arrays of pointers, and its addend can only be `out`.
bool try_matmul(GpuLowering& gpu, const Matmul& matmul);
void emit_matmul(GpuLowering& gpu, const Matmul& matmul);
/// Emits a batch in as few calls as cuBLASLt has kernels for. It takes no bias or mask, and no addend but
/// `out`.
void emit_batched_matmul(GpuLowering& gpu, const Matmul& matmul);

}  // namespace dnnsweep::cudnn
