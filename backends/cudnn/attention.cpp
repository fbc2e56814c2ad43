// Attention as batched matmuls and a softmax. cuBLASLt has one batch axis, so heads are packed first.
#include "backends/cudnn/attention.hpp"

#include "backends/cudnn/elementwise.hpp"
#include "backends/cudnn/matmul.hpp"

namespace dnnsweep::cudnn {
namespace {

bool is_packed(const Heads& heads) {
  const HeadStrides wanted = Heads::packed({}, heads.sizes).strides;
  return heads.strides.batch == wanted.batch && heads.strides.head == wanted.head &&
         (heads.sizes.length == 1 || heads.strides.position == wanted.position);
}

/// The heads themselves if they are packed, or else room for a packed copy.
Heads packed_place(GpuLowering& gpu, const Heads& heads) {
  return is_packed(heads) ? heads : Heads::packed(gpu.allocate(heads.size(), gpu.type()).buffer, heads.sizes);
}

void copy(GpuLowering& gpu, const Heads& from, const Heads& to) {
  if (from.buffer == to.buffer) return;
  gpu.launch_reorder<CopyHeads>(2 * from.size() * bytes_of(gpu.type()), from.buffer, from.strides, to.buffer,
                                to.strides, from.sizes);
}

Matrix matrices_of(const GpuLowering& gpu, const Heads& packed) {
  return {{packed.buffer, gpu.type()}, {packed.sizes.length, packed.sizes.width}};
}

Matrix read_packed(GpuLowering& gpu, const Heads& heads) {
  const Heads packed = packed_place(gpu, heads);
  copy(gpu, heads, packed);
  return matrices_of(gpu, packed);
}

void multiply_into(GpuLowering& gpu, const Heads& heads, const Matrix& left, const Matrix& right,
                   float factor = 1) {
  const Heads packed = packed_place(gpu, heads);
  emit_matmul(gpu, {.left = left,
                    .right = right,
                    .out = matrices_of(gpu, packed),
                    .factor = factor,
                    .batch = heads.sizes.batch * heads.sizes.heads});
  copy(gpu, packed, heads);
}

Matrix new_scores(GpuLowering& gpu, ScoreSizes sizes, Type type) {
  return {gpu.allocate(product({sizes.rows(), sizes.stride()}), type),
          {sizes.queries, sizes.keys},
          sizes.stride()};
}

AttentionBackward emit_unfused(GpuLowering& gpu, const AttentionTensors& values, bool causal) {
  const ScoreSizes sizes{values.q.sizes.batch * values.q.sizes.heads, values.q.sizes.length,
                         values.k.sizes.length};
  const Matrix q = read_packed(gpu, values.q), k = read_packed(gpu, values.k), v = read_packed(gpu, values.v);
  const Matrix scores = new_scores(gpu, sizes, Type::fp32), weights = new_scores(gpu, sizes, gpu.type());
  const float scale = values.scale();
  emit_matmul(gpu,
              {.left = q, .right = k.transposed(), .out = scores, .factor = scale, .batch = sizes.matrices});
  gpu.launch<SoftmaxForward>(scores.array.buffer, weights.array, sizes, causal);
  multiply_into(gpu, values.out, weights, v);

  return [=, &gpu](const AttentionTensors& gradients) {
    const Matrix dout = read_packed(gpu, gradients.out);
    const Matrix dweights = new_scores(gpu, sizes, Type::fp32), dscores = new_scores(gpu, sizes, gpu.type());
    multiply_into(gpu, gradients.v, weights.transposed(), dout);
    emit_matmul(gpu, {.left = dout, .right = v.transposed(), .out = dweights, .batch = sizes.matrices});
    gpu.launch<SoftmaxBackward>(weights.array, dweights.array.buffer, dscores.array, sizes);
    multiply_into(gpu, gradients.q, dscores, k, scale);
    multiply_into(gpu, gradients.k, dscores.transposed(), q, scale);
  };
}

/// The heads in the buffers of the op's tensors, or of their gradients.
AttentionTensors heads_in(const GpuLowering& gpu, const Attention& op, TensorId output, Buffer input,
                          Buffer memory, Buffer out) {
  const auto slice = [&](Buffer buffer, TensorId id, Index index, Index slices) {
    return Heads::slice(gpu, buffer, gpu.graph()[id].shape, op.heads, index, slices);
  };
  const Heads result = slice(out, output, 0, 1);
  if (op.memory)
    return {slice(input, op.input, 0, 1), slice(memory, *op.memory, 0, 2), slice(memory, *op.memory, 1, 2),
            result};
  return {slice(input, op.input, 0, 3), slice(input, op.input, 1, 3), slice(input, op.input, 2, 3), result};
}

}  // namespace

Heads Heads::slice(const GpuLowering& gpu, Buffer whole, const Shape& shape, Index heads, Index index,
                   Index slices) {
  const Index width = shape[2] / slices / heads, skipped = index * heads * width * bytes_of(gpu.type());
  return {whole.slice(skipped, whole.bytes() - skipped),
          {shape[0], heads, shape[1], width},
          {shape[1] * shape[2], width, shape[2]}};
}

AttentionBackward emit_attention(GpuLowering& gpu, const AttentionTensors& values, bool causal) {
  if (gpu.type() != Type::fp32) {
    if (auto fused = try_fused_attention(gpu, values, causal)) return *fused;
    if (gpu.phase() != Phase::setup) gpu.note("attention is not fused");
  }
  return emit_unfused(gpu, values, causal);
}

template <>
Backward lower(GpuLowering& gpu, const Attention& op, TensorId output) {
  const AttentionTensors values =
      heads_in(gpu, op, output, gpu.value(op.input), gpu.operand(op.memory), gpu.value(output));
  const AttentionBackward backward = emit_attention(gpu, values, op.causal);
  return [=, &gpu] {
    const Buffer dinput = gpu.allocate_like(op.input),
                 dmemory = op.memory ? gpu.allocate_like(*op.memory) : Buffer();
    backward(heads_in(gpu, op, output, dinput, dmemory, gpu.gradient(output)));
    pass_gradient(gpu, op.input, dinput);
    pass_gradient(gpu, op.memory, dmemory);
  };
}

}  // namespace dnnsweep::cudnn
