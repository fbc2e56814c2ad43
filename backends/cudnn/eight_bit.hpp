// Dense and conv nodes in int8 and fp8, and batches of such matmuls.
#pragma once

#include "backends/cudnn/matmul.hpp"
#include "models/graph/quantisation.hpp"

namespace dnnsweep::cudnn {

/// The output of a kernel that stores it with store_result().
struct Result {
  Array array;
  float inverse_scale = 1;
};
/// The output has 8 bits if all its readers would quantise it, and would not pad its rows.
Result allocate_result(GpuLowering& gpu, TensorId output);

/// Writes the largest magnitude of a matrix in the case's type, as one fp32 value.
void emit_largest_of(GpuLowering& gpu, Buffer values, Grid grid, Buffer result);

/// Tensor cores need the sizes of 8-bit operands to be multiples of 16.
constexpr Index eight_bit_padded(Index size) { return divide_up(size, 16) * 16; }

/// A weight in 8 bits, with padded rows.
struct ScaledWeight {
  Array elements;
  Buffer scales = {};  // fp32, one for each row: the weight's times the input's
};
/// Emits the setup steps for a dense weight that is cut into matrices of `rows` rows. Each is padded, and
/// they are stored in the given order.
ScaledWeight emit_eight_bit_matrices(GpuLowering& gpu, MatmulOperands ids, Precision precision, Index rows,
                                     std::span<const std::int32_t> order);
/// Emits a batch of matmuls with such matrices on the right, and an output in the case's type.
void emit_eight_bit_batch(GpuLowering& gpu, Matmul matmul, Buffer scales);

void emit_eight_bit(GpuLowering& gpu, const Dense& op, TensorId output, Precision precision);
void emit_eight_bit(GpuLowering& gpu, const Conv& op, TensorId output, Precision precision);

}  // namespace dnnsweep::cudnn
