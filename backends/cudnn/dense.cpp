// Dense layers. cuBLASLt adds the bias and the residual, and applies a ReLU, as it writes the output.
#include "backends/cudnn/eight_bit.hpp"
#include "backends/cudnn/elementwise.hpp"
#include "backends/cudnn/matmul.hpp"
#include "backends/cudnn/padding.hpp"

namespace dnnsweep::cudnn {
namespace {

Matmul matmul_into(Destination destination, Grid grid, const Matrix& left, const Matrix& right) {
  return {left, right, {destination.array, grid}, destination.adds ? destination.array.buffer : Buffer()};
}

/// Places the parameters, and returns the weight's shape as it is stored: [outputs, inputs], perhaps padded.
Grid place_parameters(GpuLowering& gpu, const Dense& op) {
  const Grid grid = gpu.grid(op.weight),
             padded{aligned_size(gpu, grid.rows), aligned_size(gpu, grid.columns)};
  const bool is_shared = gpu.use_count(op.weight) > 1 || (op.bias && gpu.use_count(*op.bias) > 1);
  if (padded == grid || is_shared || !gpu.uses(Variant::padded_dense)) return grid;
  gpu.parameters().add_block(padded.rows * padded.columns, {{.tensor = op.weight,
                                                             .size = grid.rows * grid.columns,
                                                             .columns = grid.columns,
                                                             .pitch = padded.columns}});
  if (op.bias) gpu.parameters().add_block(padded.rows, {{.tensor = *op.bias, .size = grid.rows}});
  return padded;
}

void emit_forward(GpuLowering& gpu, const Dense& op, TensorId output, const Matrix& x, const Matrix& w) {
  const Grid grid = gpu.grid(output);
  const Buffer bias = gpu.parameters().weights(op.bias), residual = gpu.operand(op.residual);
  const Buffer addend = residual ? emit_padding(gpu, residual, grid, w.grid.rows) : Buffer();
  const bool relu = op.activation == Activation::relu;
  bool fused = false;
  emit_cropping(gpu, {{gpu.value(output), gpu.type()}}, grid, w.grid.rows, [&](Destination result) {
    const Matrix y{result.array, {grid.rows, w.grid.rows}};
    fused = try_matmul(gpu, {x, w.transposed(), y, addend, bias, relu});
    if (!fused) emit_matmul(gpu, {x, w.transposed(), y});
  });
  if (!fused) {
    emit_epilogue(gpu, output, bias, residual, op.activation);
    gpu.note("a dense layer's epilogue is not fused");
  } else if (!relu) {
    emit_epilogue(gpu, output, {}, {}, op.activation);
  }
}

void emit_backward(GpuLowering& gpu, const Dense& op, TensorId output, const Matrix& x, const Matrix& w) {
  const Grid grid = gpu.grid(output);
  const Buffer gradient = emit_epilogue_backward(gpu, output, op.bias, op.activation);
  if (op.bias && w.grid.rows > grid.columns)  // no step writes the padding of the bias's gradient
    gpu.emit_zeroing(Phase::setup, gpu.parameters().block_of(*op.bias).gradient.buffer);

  const Matrix dy{{emit_padding(gpu, gradient, grid, w.grid.rows), gpu.type()}, {grid.rows, w.grid.rows}};
  const auto data_gradient = [&](Destination dx) { emit_matmul(gpu, matmul_into(dx, x.grid, dy, w)); };
  gpu.emit_gradients(
      [&] {
        emit_matmul(gpu, matmul_into(gpu.parameters().gradient(op.weight), w.grid, dy.transposed(), x));
      },
      [&] {
        gpu.accumulate_gradient(op.input, [&](Destination dx) {
          emit_cropping(gpu, dx, gpu.grid(op.input), x.grid.columns, data_gradient);
        });
      });
  pass_gradient(gpu, op.residual, gradient);
}

}  // namespace

template <>
Backward lower(GpuLowering& gpu, const Dense& op, TensorId output) {
  if (const auto precision = gpu.quantises(op)) {
    emit_eight_bit(gpu, op, output, *precision);
    return {};
  }
  const Grid stored = place_parameters(gpu, op), inputs = gpu.grid(op.input);
  const Variants variants = stored == gpu.grid(op.weight) ? Variants{} : Variants{Variant::padded_dense};
  const Matrix x{{emit_padding(gpu, gpu.value(op.input), inputs, stored.columns), gpu.type()},
                 {inputs.rows, stored.columns}};
  const Matrix w{{gpu.parameters().weights(op.weight), gpu.type()}, stored};
  gpu.emit_as(variants, [&] { emit_forward(gpu, op, output, x, w); });
  return [=, &gpu] { gpu.emit_as(variants, [&] { emit_backward(gpu, op, output, x, w); }); };
}

}  // namespace dnnsweep::cudnn
