// Dense layers. cuBLASLt adds the bias and the residual, and applies a ReLU, as it writes the output.
#include "backends/cudnn/elementwise.hpp"
#include "backends/cudnn/matmul.hpp"

namespace dnnsweep::cudnn {
namespace {

Matmul matmul_into(Destination destination, Grid grid, const Matrix& left, const Matrix& right) {
  return {left, right, {destination.array, grid}, destination.adds ? destination.array.buffer : Buffer()};
}

}  // namespace

template <>
Backward lower(GpuLowering& gpu, const Dense& op, TensorId output) {
  const Matrix x{{gpu.value(op.input), gpu.type()}, gpu.grid(op.input)};
  const Matrix w{{gpu.parameters().weights(op.weight), gpu.type()}, gpu.grid(op.weight)};
  const Matrix y{{gpu.value(output), gpu.type()}, gpu.grid(output)};
  const Buffer bias = gpu.parameters().weights(op.bias), residual = gpu.operand(op.residual);

  const bool relu = op.activation == Activation::relu;
  if (try_matmul(gpu, {x, w.transposed(), y, residual, bias, relu})) {
    if (!relu) emit_epilogue(gpu, output, {}, {}, op.activation);
  } else {
    emit_matmul(gpu, {x, w.transposed(), y});
    emit_epilogue(gpu, output, bias, residual, op.activation);
    gpu.note("a dense layer's epilogue is not fused");
  }

  return [=, &gpu] {
    const Matrix dy{{emit_epilogue_backward(gpu, output, op.bias, op.activation), gpu.type()}, y.grid};
    emit_matmul(gpu, matmul_into(gpu.parameters().gradient(op.weight), w.grid, dy.transposed(), x));
    gpu.accumulate_gradient(op.input,
                            [&](Destination dx) { emit_matmul(gpu, matmul_into(dx, x.grid, dy, w)); });
    pass_gradient(gpu, op.residual, dy.array.buffer);
  };
}

}  // namespace dnnsweep::cudnn
