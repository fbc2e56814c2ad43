#include "backends/onednn/kv_cache.hpp"

#include "models/graph/seeded.hpp"

namespace dnnsweep::onednn {
namespace {

std::int64_t divided_up(std::int64_t count, std::int64_t divisor) { return (count + divisor - 1) / divisor; }

/// A head is split where there are fewer heads than threads.
std::int64_t chunks_for_threads(std::int64_t head_count, std::int64_t length) {
  constexpr std::int64_t least_positions = 64;
  return std::max<std::int64_t>(1,
                                std::min(divided_up(thread_count(), head_count), length / least_positions));
}

/// The preferred layout, unless its padding adds more than an eighth.
Layout unless_padded(const Layout& preferred, const Layout& plain) {
  return 8 * bytes_of(preferred) <= 9 * bytes_of(plain) ? preferred : plain;
}

}  // namespace

KvCache::KvCache(const Shape& qkv, std::int64_t heads, std::int64_t key_value_heads, std::int64_t positions)
    : kv_heads(key_value_heads),
      head_count(qkv[0] * kv_heads),
      group(heads / kv_heads),
      width(qkv[2] / (heads + 2 * kv_heads)),
      length(positions) {}

KvCache::KvCache(CpuLowering& cpu, const CachedAttention& op)
    : KvCache(cpu.shape(op.input), op.heads, op.heads, op.length(cpu.graph().tensors)) {
  split(chunks_for_threads(head_count, length), cpu.type());
  allocate(cpu);
}

KvCache::KvCache(CpuLowering& cpu, const GroupedHeads& op, std::int64_t positions)
    : KvCache(cpu.shape(op.input), op.heads, op.kv_heads, positions) {
  const Type type = cpu.type();
  constexpr std::int64_t most_positions = 512;  // so that a matmul's passes over a chunk hit the core's cache
  split(std::max(divided_up(length, most_positions), chunks_for_threads(head_count, length)), type);
  {
    const OneThread one_thread;
    key_layout = unless_padded(packed(group, {chunk_length, width}, type), key_layout);
    // oneDNN reads row-major values in place in fp32, and would repack them in every call in 16 bits.
    if (type != Type::f32)
      value_layout = unless_padded(transposed(packed(group, {width, chunk_length}, type)), value_layout);
  }
  allocate(cpu);
}

void KvCache::split(std::int64_t chunks, Type type) {
  chunk_length = divided_up(length, chunks);
  chunks_in_head = divided_up(length, chunk_length);
  key_layout = transposed(matrix(width, chunk_length, type));
  value_layout = matrix(chunk_length, width, type);
}

void KvCache::allocate(CpuLowering& cpu) {
  const std::int64_t bytes_each = element_bytes(cpu.settings().precision);
  key_offsets = Offsets(key_layout);
  value_offsets = Offsets(value_layout);
  key_elements = bytes_of(key_layout) / bytes_each;
  chunk_elements = key_elements + bytes_of(value_layout) / bytes_each;
  buffer = cpu.program().allocate(product({chunk_count(), chunk_elements, bytes_each}));
  const auto clear = [cache = *this]<class T>(Thread thread) {
    const Range mine = thread.share(cache.chunk_count());
    std::fill(cache.keys<T>(mine.begin), cache.keys<T>(mine.end), T{});
  };
  cpu.emit_in(Phase::setup, "dnnsweep:fill", {buffer},
              CpuLowering::parallel(elements(), vectorised(cpu.settings().precision, clear)));
}

std::function<void()> KvCache::writing(Precision precision, Buffer qkv, std::int64_t positions) const {
  const auto write = [cache = *this, qkv, positions]<class T>(Thread thread) {
    const Range mine = thread.share(cache.chunk_count());
    for (std::int64_t chunk = mine.begin; chunk < mine.end; ++chunk) {
      const Range held = cache.positions_of(chunk);
      for (std::int64_t position = held.begin; position < std::min(held.end, positions); ++position)
        cache.put(cache.token<T>(qkv, positions, cache.head_of(chunk), position), chunk,
                  position - held.begin);
    }
  };
  return CpuLowering::parallel(elements(), vectorised(precision, write));
}

std::function<void()> KvCache::seeding(const Graph& graph, TensorId key_id, TensorId value_id) const {
  const auto generate = [cache = *this, key_tensor = &graph[key_id], value_tensor = &graph[value_id],
                         seed = graph.settings.seed]<class T>(Thread thread) {
    const std::int64_t past = cache.length - 1;
    std::vector<float> row(cache.width);
    const Range mine = thread.share(cache.chunk_count());
    for (std::int64_t chunk = mine.begin; chunk < mine.end; ++chunk) {
      const Range held = cache.positions_of(chunk);
      for (std::int64_t position = held.begin; position < std::min(held.end, past); ++position) {
        const std::int64_t first = (cache.head_of(chunk) * past + position) * cache.width;
        fill_values(*key_tensor, seed, first, row);
        cache.key_offsets.write_row(row.data(), position - held.begin, cache.keys<T>(chunk));
        fill_values(*value_tensor, seed, first, row);
        cache.value_offsets.write_row(row.data(), position - held.begin, cache.values<T>(chunk));
      }
    }
  };
  return CpuLowering::parallel(elements(), vectorised(graph.settings.precision, generate));
}

}  // namespace dnnsweep::onednn
