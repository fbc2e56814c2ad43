// Each thread processes a head's queries a block at a time, so that the scores stay in its cache. The
// backward pass recomputes them rather than keep length^2 of them for every head.
#include "backends/onednn/lowering.hpp"

namespace dnnsweep::onednn {
namespace {

constexpr std::int64_t block_queries = 128;

/// Q, K, V or the output: some columns of [batch, length, stride].
struct Columns {
  Buffer buffer;
  std::int64_t first = 0;
  std::int64_t length = 0;
  std::int64_t stride = 0;

  Columns in(Buffer other) const { return {other, first, length, stride}; }
};

/// Queries, and the keys that any of them sees.
struct Block {
  Range queries;
  std::int64_t keys = 0;
  std::vector<Primitive> matmuls = {};
};
enum MatmulRole { scores, mix, of_weights, of_queries, of_keys, of_values };

struct Heads {
  std::int64_t count = 0;  // in the whole batch
  std::int64_t in_sequence = 0;
  std::int64_t width = 0;
  bool causal = false;
  Columns q, k, v, out;
  std::vector<Block> blocks = {};
  Scratchpad exponentials = {}, weights = {}, scratch = {};

  float scale() const { return 1 / std::sqrt(static_cast<float>(width)); }

  template <class T>
  T* at(const Columns& of, std::int64_t head, std::int64_t row = 0) const {
    return of.buffer.data<T>() + (head / in_sequence * of.length + row) * of.stride + of.first +
           head % in_sequence * width;
  }

  /// Leaves a block's softmax, [queries, keys], in this thread's weights.
  template <class T>
  T* softmax(Thread thread, std::int64_t head, const Block& block) const {
    auto* all = exponentials.of<float>(thread.index);
    block.matmuls[scores]({at<T>(q, head, block.queries.begin), at<T>(k, head), all},
                          scratch.of(thread.index));
    for (std::int64_t row = 0; row < block.queries.size(); ++row) {
      const std::int64_t seen = causal ? block.queries.begin + row + 1 : block.keys;
      float* from = all + row * block.keys;
      T* to = weights.of<T>(thread.index) + row * block.keys;
      convert(from, seen, to, 1 / exponentiate(from, seen, scale(), from).total);
      std::fill(to + seen, to + block.keys, T{});
    }
    return weights.of<T>(thread.index);
  }
};

Block make_block(const CpuLowering& cpu, const Heads& heads, Range queries) {
  const std::int64_t keys = heads.causal ? queries.end : heads.k.length;
  const Layout q = matrix(queries.size(), heads.width, cpu.type(), heads.q.stride);
  const Layout out = matrix(queries.size(), heads.width, cpu.type(), heads.out.stride);
  const Layout kv = matrix(keys, heads.width, cpu.type(), heads.k.stride);
  const Layout wide = matrix(queries.size(), keys, Type::f32);
  const Layout weights = retyped(wide, cpu.type());
  const Layout kv_total = matrix(keys, heads.width, Type::f32);
  Block block{queries, keys, {serial_matmul(q, transposed(kv), wide), serial_matmul(weights, kv, out)}};
  if (cpu.settings().training()) {
    block.matmuls.insert(block.matmuls.end(),
                         {serial_matmul(out, transposed(kv), wide), serial_matmul(weights, kv, q),
                          serial_matmul(transposed(weights), q, kv_total, true),
                          serial_matmul(transposed(weights), out, kv_total, true)});
  }
  return block;
}

/// Allocates the heads' scratchpads for one step, and returns all buffers that they use.
std::vector<Buffer> allocate_scratchpads(CpuLowering& cpu, Heads& heads) {
  std::int64_t scratch_bytes = 0;
  for (const Block& block : heads.blocks) {
    for (const Primitive& matmul : block.matmuls)
      scratch_bytes = std::max(scratch_bytes, matmul.scratch_bytes());
  }
  const std::int64_t block_bytes = 4 * heads.blocks[0].queries.size() * heads.k.length;
  heads.exponentials = cpu.allocate_scratchpad(block_bytes);
  heads.weights = cpu.allocate_scratchpad(block_bytes);
  heads.scratch = cpu.allocate_scratchpad(scratch_bytes);
  return {heads.q.buffer,       heads.k.buffer,      heads.out.buffer, heads.exponentials.buffer,
          heads.weights.buffer, heads.scratch.buffer};
}

/// Turns a row of weights into the gradient of its scores.
template <class T>
void softmax_backward(T* weights, const float* of_weights, std::int64_t count, float scale) {
  float mean = 0;
#pragma omp simd reduction(+ : mean)
  for (std::int64_t i = 0; i < count; ++i) mean += load(weights[i]) * of_weights[i];
#pragma omp simd
  for (std::int64_t i = 0; i < count; ++i)
    store(weights[i], scale * load(weights[i]) * (of_weights[i] - mean));
}

/// `heads.out` holds the output's gradient.
template <class T>
void backward(const Heads& heads, Thread thread, std::int64_t head, Buffer of_input, Buffer of_memory,
              float* key_total) {
  const std::int64_t width = heads.width;
  float* value_total = key_total + heads.k.length * width;
  std::fill_n(key_total, 2 * heads.k.length * width, 0);
  void* scratch = heads.scratch.of(thread.index);
  auto* wide = heads.exponentials.of<float>(thread.index);
  for (const Block& block : heads.blocks) {
    const std::int64_t first = block.queries.begin;
    T* weights = heads.softmax<T>(thread, head, block);
    block.matmuls[of_values]({weights, heads.at<T>(heads.out, head, first), value_total}, scratch);
    block.matmuls[of_weights]({heads.at<T>(heads.out, head, first), heads.at<T>(heads.v, head), wide},
                              scratch);
    for (std::int64_t row = 0; row < block.queries.size(); ++row) {
      softmax_backward(weights + row * block.keys, wide + row * block.keys, block.keys, heads.scale());
    }
    block.matmuls[of_queries](
        {weights, heads.at<T>(heads.k, head), heads.at<T>(heads.q.in(of_input), head, first)}, scratch);
    block.matmuls[of_keys]({weights, heads.at<T>(heads.q, head, first), key_total}, scratch);
  }
  for (std::int64_t row = 0; row < heads.k.length; ++row) {
    convert(key_total + row * width, width, heads.at<T>(heads.k.in(of_memory), head, row));
    convert(value_total + row * width, width, heads.at<T>(heads.v.in(of_memory), head, row));
  }
}

}  // namespace

template <>
Backward lower(CpuLowering& cpu, const Attention& op, TensorId out) {
  const auto columns = [&](TensorId id, std::int64_t first) {
    return Columns{cpu.value(id), first, cpu.shape(id)[1], cpu.shape(id)[2]};
  };
  const std::int64_t width = cpu.shape(out)[2];
  const TensorId memory = op.memory.value_or(op.input);
  Heads heads{.count = cpu.shape(out)[0] * op.heads,
              .in_sequence = op.heads,
              .width = width / op.heads,
              .causal = op.causal,
              .q = columns(op.input, 0),
              .k = columns(memory, cpu.shape(memory)[2] - 2 * width),
              .v = columns(memory, cpu.shape(memory)[2] - width),
              .out = columns(out, 0)};
  for (std::int64_t first = 0; first < heads.q.length; first += block_queries) {
    heads.blocks.push_back(make_block(cpu, heads, {first, std::min(first + block_queries, heads.q.length)}));
  }
  const std::string kernel = "dnnsweep:attention+" + heads.blocks[0].matmuls[scores].kernel();
  const std::int64_t work = product({heads.count, heads.q.length, heads.k.length + heads.width});
  const auto uses = allocate_scratchpads(cpu, heads);
  cpu.emit_loop(kernel, work, uses, [heads]<class T>(Thread thread) {
    const auto blocks = std::ssize(heads.blocks);
    thread.for_each_task(heads.count * blocks, [&](std::int64_t task) {
      const std::int64_t head = task / blocks;
      const Block& block = heads.blocks[task % blocks];
      block.matmuls[mix]({heads.softmax<T>(thread, head, block), heads.at<T>(heads.v, head),
                          heads.at<T>(heads.out, head, block.queries.begin)},
                         heads.scratch.of(thread.index));
    });
  });

  return [=, &cpu] {
    Heads back = heads;
    back.out.buffer = cpu.gradient(out);
    const Buffer of_input = cpu.allocate_like(op.input);
    const Buffer of_memory = op.memory ? cpu.allocate_like(memory) : of_input;
    const Scratchpad totals = cpu.allocate_scratchpad(2 * heads.k.length * heads.width * 4);
    auto used = allocate_scratchpads(cpu, back);
    used.insert(used.end(), {of_input, of_memory, totals.buffer});
    cpu.emit_loop(kernel, work, used, [=]<class T>(Thread thread) {
      thread.for_each_task(back.count, [&](std::int64_t head) {
        backward<T>(back, thread, head, of_input, of_memory, totals.of<float>(thread.index));
      });
    });
    cpu.add_gradient(op.input, of_input);
    if (op.memory) cpu.add_gradient(memory, of_memory);
  };
}

}  // namespace dnnsweep::onednn
