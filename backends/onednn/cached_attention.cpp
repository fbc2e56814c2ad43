#include "backends/onednn/lowering.hpp"

namespace dnnsweep::onednn {
namespace {

/// For each head of each sequence, keys as [width, length] and values as [length, width]: both matmuls then
/// stream through theirs.
struct Cache {
  Buffer buffer;
  std::int64_t heads = 0;  // of one sequence
  std::int64_t width = 0;
  std::int64_t length = 0;

  template <class T>
  T* keys(std::int64_t head) const {
    return buffer.data<T>() + 2 * head * width * length;
  }
  template <class T>
  T* values(std::int64_t head) const {
    return keys<T>(head) + width * length;
  }

  /// A head's query in Q, K and V of [batch, positions, 3E].
  template <class T>
  const T* query(Buffer qkv, std::int64_t positions, std::int64_t head, std::int64_t position) const {
    return qkv.data<T>() + ((head / heads * positions + position) * 3 * heads + head % heads) * width;
  }

  /// Stores the key and value that lie beside a query.
  template <class T>
  void put(std::int64_t head, std::int64_t position, const T* query) const {
    for (std::int64_t i = 0; i < width; ++i) keys<T>(head)[i * length + position] = query[heads * width + i];
    std::copy_n(query + 2 * heads * width, width, values<T>(head) + position * width);
  }
};

}  // namespace

template <>
Backward lower(CpuLowering& cpu, const CachedAttention& op, TensorId out) {
  const std::int64_t all_heads = cpu.shape(out)[0] * op.heads;
  const std::int64_t width = cpu.shape(out)[2] / op.heads;
  const std::int64_t length = op.length(cpu.graph().tensors);
  const Cache cache{cpu.allocate(row_major({all_heads, 2, width, length}, cpu.type())), op.heads, width,
                    length};
  const std::int64_t elements = all_heads * 2 * width * length;
  if (op.past) {
    const auto fill = [=, past = cpu.value(*op.past)]<class T>(Thread thread) {
      const Range mine = thread.share(all_heads);
      for (std::int64_t head = mine.begin; head < mine.end; ++head) {
        for (std::int64_t position = 0; position < length - 1; ++position) {
          cache.put(head, position, cache.query<T>(past, length - 1, head, position));
        }
      }
    };
    cpu.emit_in(Phase::setup, "dnnsweep:fill_cache", {cache.buffer, cpu.value(*op.past)},
                CpuLowering::parallel(elements, vectorised(cpu.settings().precision, fill)));
  }

  const Layout vector = matrix(1, width, cpu.type());
  const Primitive score =
      serial_matmul(vector, matrix(width, length, cpu.type()), matrix(1, length, Type::f32));
  const Primitive mix =
      serial_matmul(matrix(1, length, cpu.type()), matrix(length, width, cpu.type()), vector);
  const Scratchpad scores = cpu.allocate_scratchpad(4 * length);
  const Scratchpad weights = cpu.allocate_scratchpad(4 * length);
  const Scratchpad scratch = cpu.allocate_scratchpad(std::max(score.scratch_bytes(), mix.scratch_bytes()));
  const Buffer input = cpu.value(op.input);
  const Buffer output = cpu.value(out);
  cpu.emit_loop("dnnsweep:cached_attention+" + score.kernel(), elements,
                {input, output, cache.buffer, scores.buffer, weights.buffer, scratch.buffer},
                [=]<class T>(Thread thread) {
                  auto* row = scores.of<float>(thread.index);
                  const float scale = 1 / std::sqrt(static_cast<float>(width));
                  const Range mine = thread.share(all_heads);
                  for (std::int64_t head = mine.begin; head < mine.end; ++head) {
                    const T* query = cache.query<T>(input, 1, head, 0);
                    cache.put(head, length - 1, query);
                    score({query, cache.keys<T>(head), row}, scratch.of(thread.index));
                    convert(row, length, weights.of<T>(thread.index),
                            1 / exponentiate(row, length, scale, row).total);
                    mix({weights.of<T>(thread.index), cache.values<T>(head), output.data<T>() + head * width},
                        scratch.of(thread.index));
                  }
                });
  return {};
}

}  // namespace dnnsweep::onednn
