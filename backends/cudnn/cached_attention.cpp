// One token against a key/value cache. The keys and then the values lie packed by head, as matmuls read
// them.
#include "backends/cudnn/attention.hpp"
#include "backends/lowering/memory_plan.hpp"

namespace dnnsweep::cudnn {

template <>
Backward lower(GpuLowering& gpu, const CachedAttention& op, TensorId output) {
  const auto slice = [&](TensorId id, Index index, Index slices) {
    return Heads::slice(gpu, gpu.value(id), gpu.graph()[id].shape, op.heads, index, slices);
  };
  const Heads q = slice(op.input, 0, 3);
  HeadSizes sizes = q.sizes;
  sizes.length = op.length(gpu.graph().tensors);
  const Index half = divide_up(product({q.size(), sizes.length}), buffer_alignment) * buffer_alignment;
  const Array cache = gpu.allocate(2 * half, gpu.type());
  const Heads k = Heads::packed(cache.slice(0, half).buffer, sizes),
              v = Heads::packed(cache.slice(half, half).buffer, sizes);

  if (op.past) {
    for (const auto& [past, kept] :
         {std::pair(slice(*op.past, 1, 3), k), std::pair(slice(*op.past, 2, 3), v)}) {
      gpu.launch_in<CopyHeads>(Phase::setup, past.buffer, past.strides, kept.buffer, kept.strides,
                               past.sizes);
    }
  }

  // One launch stores the new key and the new value, as if they were two positions.
  const Heads fresh = slice(op.input, 1, 3);
  const Index last = (sizes.length - 1) * sizes.width;
  gpu.launch<CopyHeads>(
      fresh.buffer, HeadStrides{fresh.strides.batch, fresh.strides.head, sizes.heads * sizes.width},
      cache.slice(last, 2 * half - last), HeadStrides{k.strides.batch, k.strides.head, half},
      HeadSizes{sizes.batch, sizes.heads, 2, sizes.width});
  emit_attention(gpu, {q, k, v, slice(output, 0, 1)}, false);
  return {};
}

}  // namespace dnnsweep::cudnn
