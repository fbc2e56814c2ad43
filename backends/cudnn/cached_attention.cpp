// Attention with a key/value cache: prefill writes all of it, and decoding its last position.
#include "backends/cudnn/attention.hpp"
#include "backends/lowering/memory_plan.hpp"

namespace dnnsweep::cudnn {
namespace {

/// The keys and then the values lie packed by head, as matmuls read them.
struct Cache {
  Cache(GpuLowering& gpu, HeadSizes sizes, Index length) {
    sizes.length = length;
    const Index size = product({sizes.batch, sizes.heads, length, sizes.width});
    half = divide_up(size, buffer_alignment) * buffer_alignment;
    both = gpu.allocate(2 * half, gpu.type());
    k = Heads::packed(both.slice(0, size).buffer, sizes);
    v = Heads::packed(both.slice(half, size).buffer, sizes);
  }

  Array both;
  Index half = 0;  // where the values start
  Heads k, v;
};

/// `fresh` has the one new token, whose values follow its keys.
void emit_decoding(GpuLowering& gpu, const AttentionTensors& fresh, const Cache& cache) {
  // One launch stores the new key and the new value, as if they were two positions.
  const HeadSizes& sizes = cache.k.sizes;
  gpu.launch<CopyHeads>(fresh.k.buffer,
                        HeadStrides{fresh.k.strides.batch, fresh.k.strides.head, sizes.heads * sizes.width},
                        cache.both.from((sizes.length - 1) * sizes.width),
                        HeadStrides{cache.k.strides.batch, cache.k.strides.head, cache.half},
                        HeadSizes{sizes.batch, sizes.heads, 2, sizes.width});
  emit_attention(gpu, {fresh.q, cache.k, cache.v, fresh.out}, false);
}

}  // namespace

AttentionTensors emit_caching(GpuLowering& gpu, const AttentionTensors& values) {
  const Cache cache(gpu, values.k.sizes, values.k.sizes.length);
  gpu.emit_zeroing(Phase::setup, cache.both.buffer);  // so that no other buffer shares its memory
  for (const auto& [fresh, kept] : {std::pair(values.k, cache.k), std::pair(values.v, cache.v)})
    gpu.launch<CopyHeads>(fresh.buffer, fresh.strides, kept.buffer, kept.strides, fresh.sizes);
  return {values.q, cache.k, cache.v, values.out};
}

template <>
Backward lower(GpuLowering& gpu, const CachedAttention& op, TensorId output) {
  const auto heads_of = [&](TensorId id) {
    return AttentionTensors::of(gpu, {id, op.heads, op.heads}, gpu.value(id), gpu.value(output));
  };
  const AttentionTensors fresh = heads_of(op.input);
  const Cache cache(gpu, fresh.k.sizes, op.length(gpu.graph().tensors));
  if (op.past) {
    const AttentionTensors all = heads_of(*op.past);
    for (const auto& [past, kept] : {std::pair(all.k, cache.k), std::pair(all.v, cache.v)}) {
      gpu.launch_in<CopyHeads>(Phase::setup, past.buffer, past.strides, kept.buffer, kept.strides,
                               past.sizes);
    }
  }
  emit_decoding(gpu, fresh, cache);
  return {};
}

template <>
Backward lower(GpuLowering& gpu, const GroupedCachedAttention& op, TensorId output) {
  const AttentionTensors fresh = AttentionTensors::of(gpu, op, gpu.value(op.input), gpu.value(output));
  const Cache cache(gpu, fresh.k.sizes, op.length(gpu.graph().tensors));
  if (op.keys) {
    const Index pitch = cache.k.strides.head, seeded = pitch - cache.k.sizes.width;
    gpu.emit_seeded(*op.keys, 0, {cache.k.buffer, gpu.type()}, seeded, pitch);
    gpu.emit_seeded(*op.values, 0, {cache.v.buffer, gpu.type()}, seeded, pitch);
  }
  emit_decoding(gpu, fresh, cache);
  return {};
}

}  // namespace dnnsweep::cudnn
