// The query heads of a group are the rows of one matmul, so each key and value is read once. Where a head has
// several chunks, each gets its own softmax, and the results are then merged.
#include "backends/onednn/kv_cache.hpp"

namespace dnnsweep::onednn {
namespace {

struct Decoding {
  KvCache cache;
  Buffer input, output;
  Primitive score, mix;
  Scratchpad scores, weights, scratch;
  Buffer parts = {};  // with several chunks in a head, the output of each: [chunks, group, width] in fp32
  Buffer normalisers = {};  // and their Exponentials: [chunks, group]

  float scale() const { return 1 / std::sqrt(static_cast<float>(cache.width)); }

  template <class T>
  void attend(Thread thread, std::int64_t chunk) const {
    const std::int64_t head = cache.head_of(chunk);
    const Range held = cache.positions_of(chunk);
    const T* token = cache.token<T>(input, 1, head, 0);
    if (held.end == cache.length) cache.put(token, chunk, held.size() - 1);
    score({cache.queries(token, head), cache.keys<T>(chunk), scores.of(thread.index)},
          scratch.of(thread.index));
    for (std::int64_t query = 0; query < cache.group; ++query) {
      float* from = scores.of<float>(thread.index) + query * cache.chunk_length;
      T* to = weights.of<T>(thread.index) + query * cache.chunk_length;
      const Exponentials normaliser = exponentiate(from, held.size(), scale(), from);
      convert(from, held.size(), to, 1 / normaliser.total);
      std::fill(to + held.size(), to + cache.chunk_length, T{});
      if (parts) normalisers.data<Exponentials>()[chunk * cache.group + query] = normaliser;
    }
    const std::int64_t first = chunk * cache.group * cache.width;
    void* result = parts ? static_cast<void*>(parts.data<float>() + first) : output.data<T>() + first;
    mix({weights.of(thread.index), cache.values<T>(chunk), result}, scratch.of(thread.index));
  }

  /// Averages a query head's parts, each weighted by its share of the softmax.
  template <class T>
  void merge(std::int64_t query_head) const {
    const std::int64_t group = cache.group;
    const std::int64_t width = cache.width;
    const std::int64_t first = query_head / group * cache.chunks_in_head * group + query_head % group;
    const Exponentials* of_chunks = normalisers.data<Exponentials>() + first;
    float peak = of_chunks[0].peak;
    for (std::int64_t chunk = 1; chunk < cache.chunks_in_head; ++chunk)
      peak = std::max(peak, of_chunks[chunk * group].peak);
    const auto share_of = [&](std::int64_t chunk) {
      return of_chunks[chunk * group].total *
             exp_of_negative(scale() * (of_chunks[chunk * group].peak - peak));
    };

    float* merged = parts.data<float>() + first * width;
    float total = share_of(0);
    convert(merged, width, merged, total);
    for (std::int64_t chunk = 1; chunk < cache.chunks_in_head; ++chunk) {
      const float share = share_of(chunk);
      const float* part = merged + chunk * group * width;
      total += share;
#pragma omp simd
      for (std::int64_t i = 0; i < width; ++i) merged[i] += share * part[i];
    }
    convert(merged, width, output.data<T>() + query_head * width, 1 / total);
  }
};

void emit_decoding(CpuLowering& cpu, const KvCache& cache, TensorId input, TensorId out) {
  const bool split = cache.chunks_in_head > 1;
  const Layout queries = matrix(cache.group, cache.width, cpu.type());
  const Layout scores = matrix(cache.group, cache.chunk_length, Type::f32);
  const Primitive score = serial_matmul(queries, transposed(cache.key_layout), scores);
  const Primitive mix = serial_matmul(retyped(scores, cpu.type()), cache.value_layout,
                                      split ? retyped(queries, Type::f32) : queries);
  Decoding step{.cache = cache,
                .input = cpu.value(input),
                .output = cpu.value(out),
                .score = score,
                .mix = mix,
                .scores = cpu.allocate_scratchpad(bytes_of(scores)),
                .weights = cpu.allocate_scratchpad(bytes_of(scores)),
                .scratch = cpu.allocate_scratchpad(std::max(score.scratch_bytes(), mix.scratch_bytes()))};
  if (split) {
    step.parts = cpu.allocate_floats(cache.chunk_count() * cache.group * cache.width);
    step.normalisers =
        cpu.program().allocate(product({cache.chunk_count(), cache.group, sizeof(Exponentials)}));
  }
  cpu.emit_loop("dnnsweep:cached_attention+" + score.kernel(), cache.elements() * cache.group,
                {step.input, step.output, cache.buffer, step.scores.buffer, step.weights.buffer,
                 step.scratch.buffer, step.parts, step.normalisers},
                [step]<class T>(Thread thread) {
                  const Range chunks = thread.share(step.cache.chunk_count());
                  for (std::int64_t chunk = chunks.begin; chunk < chunks.end; ++chunk)
                    step.attend<T>(thread, chunk);
                  if (!step.parts) return;
                  thread.barrier();
                  const Range heads = thread.share(step.cache.head_count * step.cache.group);
                  for (std::int64_t head = heads.begin; head < heads.end; ++head) step.merge<T>(head);
                });
}

}  // namespace

template <>
Backward lower(CpuLowering& cpu, const CachedAttention& op, TensorId out) {
  const KvCache cache(cpu, op);
  if (op.past) {
    const Buffer past = cpu.value(*op.past);
    cpu.emit_in(Phase::setup, "dnnsweep:fill_cache", {cache.buffer, past},
                cache.writing(cpu.settings().precision, past, cache.length - 1));
  }
  emit_decoding(cpu, cache, op.input, out);
  return {};
}

template <>
Backward lower(CpuLowering& cpu, const GroupedCachedAttention& op, TensorId out) {
  const KvCache cache(cpu, op, op.length(cpu.graph().tensors));
  if (op.keys)
    cpu.emit_in(Phase::setup, "dnnsweep:seed", {cache.buffer},
                cache.seeding(cpu.graph(), *op.keys, *op.values));
  emit_decoding(cpu, cache, op.input, out);
  return {};
}

}  // namespace dnnsweep::onednn
