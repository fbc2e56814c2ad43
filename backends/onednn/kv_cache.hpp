// The key/value cache of one attention layer.
#pragma once

#include "backends/onednn/lowering.hpp"
#include "backends/onednn/packed.hpp"

namespace dnnsweep::onednn {

/// The positions of each key/value head are split into chunks of equal size, of which the last may end in
/// zeros. A chunk holds its keys and then its values, each in a layout that its matmul streams through.
/// Heads and chunks are numbered through the whole batch. Setup first fills them with zeros.
struct KvCache {
  /// Keys as [width, positions] and values as [positions, width]. A head is one chunk, unless threads are
  /// spare.
  KvCache(CpuLowering& cpu, const CachedAttention& op);
  /// Chunks that fit a core's cache, in oneDNN's preferred layouts.
  KvCache(CpuLowering& cpu, const GroupedHeads& op, std::int64_t positions);

  std::int64_t chunk_count() const { return head_count * chunks_in_head; }
  std::int64_t elements() const { return chunk_count() * chunk_elements; }
  std::int64_t head_of(std::int64_t chunk) const { return chunk / chunks_in_head; }
  Range positions_of(std::int64_t chunk) const {
    const std::int64_t first = chunk % chunks_in_head * chunk_length;
    return {first, std::min(first + chunk_length, length)};
  }

  template <class T>
  T* keys(std::int64_t chunk) const {
    return buffer.data<T>() + chunk * chunk_elements;
  }
  template <class T>
  T* values(std::int64_t chunk) const {
    return keys<T>(chunk) + key_elements;
  }

  /// The row of a head's sequence at one position, in Q, K and V of [batch, positions, ...].
  template <class T>
  const T* token(Buffer qkv, std::int64_t positions, std::int64_t head, std::int64_t position) const {
    return qkv.data<T>() + (head / kv_heads * positions + position) * (group + 2) * kv_heads * width;
  }
  /// A token's queries that read a head: [group, width].
  template <class T>
  const T* queries(const T* token_row, std::int64_t head) const {
    return token_row + head % kv_heads * group * width;
  }
  /// Stores a token's key and value in a row of a chunk.
  template <class T>
  void put(const T* token_row, std::int64_t chunk, std::int64_t row) const {
    const T* key = token_row + (group * kv_heads + head_of(chunk) % kv_heads) * width;
    key_offsets.write_row(key, row, keys<T>(chunk));
    value_offsets.write_row(key + kv_heads * width, row, values<T>(chunk));
  }

  /// A step that stores the keys and values of Q, K and V of [batch, positions, ...], from position 0.
  std::function<void()> writing(Precision precision, Buffer qkv, std::int64_t positions) const;
  /// A step that generates all but the last position from two seeded tensors, a row at a time.
  std::function<void()> seeding(const Graph& graph, TensorId key_id, TensorId value_id) const;

  std::int64_t kv_heads;    // of one sequence
  std::int64_t head_count;  // of the whole batch
  std::int64_t group;       // the query heads that read each
  std::int64_t width;
  std::int64_t length;

  std::int64_t chunk_length = 0;
  std::int64_t chunks_in_head = 0;
  Layout key_layout, value_layout;  // of a chunk; both are [chunk_length, width]
  Offsets key_offsets, value_offsets;
  std::int64_t key_elements = 0;
  std::int64_t chunk_elements = 0;
  Buffer buffer;

 private:
  KvCache(const Shape& qkv, std::int64_t heads, std::int64_t key_value_heads, std::int64_t positions);
  void split(std::int64_t chunks, Type type);
  void allocate(CpuLowering& cpu);
};

}  // namespace dnnsweep::onednn
