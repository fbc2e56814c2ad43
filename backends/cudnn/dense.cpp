// Dense layers. cuBLASLt adds the bias and the residual, and applies a ReLU, as it writes the output.
#include "backends/cudnn/eight_bit.hpp"
#include "backends/cudnn/elementwise.hpp"
#include "backends/cudnn/matmul.hpp"

namespace dnnsweep::cudnn {
namespace {

/// The mask of the ReLU that gave a tensor.
struct ReluMask {
  Buffer bits;
  bool applied = false;  // to the tensor's gradient, by the layer that reads it
};
using ReluMasks = std::map<TensorId, ReluMask>;

/// A mask saves a launch, but restricts cuBLASLt to slower kernels. On an H100 it gained 30% with layers of
/// 2^18 multiply-adds, and lost from 2^28 on.
bool uses_relu_mask(GpuLowering& gpu, const Dense& op, TensorId output) {
  const Node* reader = gpu.only_reader(output);
  const Dense* next = reader ? std::get_if<Dense>(&reader->op) : nullptr;
  if (!gpu.settings().training() || op.activation != Activation::relu || !next || next->input != output)
    return false;
  // cuBLASLt's backward epilogues are known to fail where a size is 1.
  if (const Grid grid = gpu.grid(output);
      std::min({grid.rows, grid.columns, gpu.grid(next->weight).rows}) == 1)
    return false;
  return gpu.uses(Variant::relu_mask, [&] {
    const Tensors& tensors = gpu.graph().tensors;
    return gpu.type() != Type::fp32 &&
           std::max(op.multiply_adds(tensors), next->multiply_adds(tensors)) <= 1 << 23;
  });
}

bool try_with_mask(GpuLowering& gpu, Matmul matmul, Buffer mask) {
  matmul.mask = mask;
  bool emitted = false;
  gpu.emit_as(Variant::relu_mask, [&] { emitted = try_matmul(gpu, matmul); });
  return emitted;
}

void emit_forward(GpuLowering& gpu, const Dense& op, TensorId output, const Matrix& x, const Matrix& w) {
  const Buffer bias = gpu.parameters().weights(op.bias), residual = gpu.operand(op.residual);
  const Matrix y{{gpu.value(output), gpu.type()}, gpu.grid(output)};
  const Matmul fused{x, w.transposed(), y, residual, bias, op.activation == Activation::relu};
  if (uses_relu_mask(gpu, op, output)) {
    const Buffer mask = gpu.program().allocate(relu_mask_bytes(y.grid));
    if (try_with_mask(gpu, fused, mask)) {
      gpu.shared<ReluMasks>()[output].bits = mask;
      return;
    }
  }
  if (try_matmul(gpu, fused))
    return emit_epilogue(gpu, output, {}, {}, fused.relu ? Activation::none : op.activation);
  emit_matmul(gpu, {x, w.transposed(), y});
  emit_epilogue(gpu, output, bias, residual, op.activation);
  gpu.note("a dense layer's epilogue is not fused");
}

void emit_backward(GpuLowering& gpu, const Dense& op, TensorId output, const Matrix& x, const Matrix& w) {
  auto& masks = gpu.shared<ReluMasks>();
  const Activation activation = masks[output].applied ? Activation::none : op.activation;
  const Matrix dy{{emit_epilogue_backward(gpu, output, op.bias, activation), gpu.type()}, gpu.grid(output)};

  const Destination dw = weight_gradient(gpu, op.weight);
  gpu.emit_aside([&] { emit_matmul(gpu, matmul_into(dw, w.grid, dy.transposed(), x)); });

  gpu.accumulate_gradient(op.input, [&](Destination dx) {
    const Matmul matmul = matmul_into(dx, x.grid, dy, w);
    ReluMask& mask = masks[op.input];
    mask.applied = mask.bits && try_with_mask(gpu, matmul, mask.bits);
    if (!mask.applied) emit_matmul(gpu, matmul);
  });
  pass_gradient(gpu, op.residual, dy.array.buffer);
}

}  // namespace

template <>
Backward lower(GpuLowering& gpu, const Dense& op, TensorId output) {
  if (const auto precision = gpu.quantises(op)) {
    emit_eight_bit(gpu, op, output, *precision);
    return {};
  }
  const Matrix x{{gpu.value(op.input), gpu.type()}, gpu.grid(op.input)};
  const Matrix w{{gpu.parameters().weights(op.weight), gpu.type()}, gpu.grid(op.weight)};
  emit_forward(gpu, op, output, x, w);
  return [=, &gpu] { emit_backward(gpu, op, output, x, w); };
}

}  // namespace dnnsweep::cudnn
