// Each thread processes a head's queries a block at a time, so that the scores stay in its cache. The
// backward pass recomputes them rather than keep length^2 of them for every head. Query heads that share a
// key/value head are stacked as the rows of one matmul, so its keys and values are read once for all of them.
#include "backends/onednn/kv_cache.hpp"

namespace dnnsweep::onednn {
namespace {

/// Q, K, V or the output: some columns of [batch, length, stride].
struct Columns {
  Buffer buffer;
  std::int64_t first = 0;
  std::int64_t length = 0;
  std::int64_t stride = 0;
  std::int64_t width = 0;  // of the columns that belong to one key/value head

  Columns in(Buffer other) const { return {other, first, length, stride, width}; }
};

/// The positions of some queries, and the keys that any of them sees.
struct Block {
  Range queries;
  std::int64_t keys = 0;
  std::vector<Primitive> matmuls = {};
};
enum MatmulRole { scores, mix, of_weights, of_queries, of_keys, of_values };

/// The key/value heads.
struct Heads {
  std::int64_t count = 0;  // in the whole batch
  std::int64_t in_sequence = 0;
  std::int64_t group = 1;  // the query heads that read each
  std::int64_t width = 0;
  bool causal = false;
  Columns q, k, v, out;
  std::vector<Block> blocks = {};
  Scratchpad exponentials = {}, weights = {}, scratch = {};
  Scratchpad stacked_queries = {}, stacked_outputs = {};  // only for a group of several

  float scale() const { return 1 / std::sqrt(static_cast<float>(width)); }
  std::int64_t rows(const Block& block) const { return block.queries.size() * group; }

  template <class T>
  T* at(const Columns& of, std::int64_t head, std::int64_t row = 0) const {
    return of.buffer.data<T>() + (head / in_sequence * of.length + row) * of.stride + of.first +
           head % in_sequence * of.width;
  }

  /// A block of Q or of the output as a matrix with one row for each position and query head. That of a
  /// group is a copy in `copies`.
  template <class T>
  const T* stacked(Thread thread, const Columns& of, std::int64_t head, const Block& block,
                   const Scratchpad& copies) const {
    const T* first = at<T>(of, head, block.queries.begin);
    if (group == 1) return first;
    for (std::int64_t row = 0; row < block.queries.size(); ++row)
      std::copy_n(first + row * of.stride, of.width, copies.of<T>(thread.index) + row * of.width);
    return copies.of<T>(thread.index);
  }

  /// Runs a matmul whose result is such a matrix, and stores that in `to`.
  template <class T>
  void multiply(Thread thread, MatmulRole role, const T* left, const T* right, const Columns& to,
                std::int64_t head, const Block& block) const {
    T* first = at<T>(to, head, block.queries.begin);
    T* result = group == 1 ? first : stacked_outputs.of<T>(thread.index);
    block.matmuls[role]({left, right, result}, scratch.of(thread.index));
    if (group == 1) return;
    for (std::int64_t row = 0; row < block.queries.size(); ++row)
      std::copy_n(result + row * to.width, to.width, first + row * to.stride);
  }

  /// Leaves a block's softmax, [rows, keys], in this thread's weights.
  template <class T>
  T* softmax(Thread thread, const T* queries, std::int64_t head, const Block& block) const {
    auto* all = exponentials.of<float>(thread.index);
    block.matmuls[scores]({queries, at<T>(k, head), all}, scratch.of(thread.index));
    float* from = all;
    T* to = weights.of<T>(thread.index);
    for (std::int64_t position = block.queries.begin; position < block.queries.end; ++position) {
      const std::int64_t seen = causal ? position + 1 : block.keys;
      for (std::int64_t query = 0; query < group; ++query, from += block.keys, to += block.keys) {
        convert(from, seen, to, 1 / exponentiate(from, seen, scale(), from).total);
        std::fill(to + seen, to + block.keys, T{});
      }
    }
    return weights.of<T>(thread.index);
  }
};

std::vector<Primitive> make_matmuls(const CpuLowering& cpu, const Heads& heads, const Block& block) {
  const std::int64_t rows = heads.rows(block);
  const auto stacked = [&](const Columns& of) {
    return matrix(rows, heads.width, cpu.type(), heads.group == 1 ? of.stride : heads.width);
  };
  const Layout q = stacked(heads.q);
  const Layout out = stacked(heads.out);
  const Layout kv = matrix(block.keys, heads.width, cpu.type(), heads.k.stride);
  const Layout wide = matrix(rows, block.keys, Type::f32);
  const Layout weights = retyped(wide, cpu.type());
  const Layout kv_total = matrix(block.keys, heads.width, Type::f32);
  std::vector<Primitive> matmuls{serial_matmul(q, transposed(kv), wide), serial_matmul(weights, kv, out)};
  if (cpu.settings().training()) {
    matmuls.insert(matmuls.end(), {serial_matmul(out, transposed(kv), wide), serial_matmul(weights, kv, q),
                                   serial_matmul(transposed(weights), q, kv_total, true),
                                   serial_matmul(transposed(weights), out, kv_total, true)});
  }
  return matmuls;
}

/// A causal block leaves out the keys after its last query. In a long sequence their count is rounded up, so
/// that fewer matmuls are compiled.
std::vector<Block> make_blocks(const CpuLowering& cpu, const Heads& heads) {
  const std::int64_t usual = heads.group == 1 ? 128 : heads.group < 4 ? 64 : 32;
  const std::int64_t key_grain = heads.k.length > 1024 ? 128 : usual;
  constexpr std::int64_t least_rows = 16;
  std::int64_t positions = usual;  // halved while some thread would have no block
  while (positions > 1 && positions * heads.group > least_rows &&
         heads.count * ((heads.q.length + positions - 1) / positions) < thread_count()) {
    positions /= 2;
  }
  std::vector<Block> blocks;
  for (std::int64_t first = 0; first < heads.q.length; first += positions) {
    Block block{{first, std::min(first + positions, heads.q.length)}, heads.k.length};
    if (heads.causal) block.keys = std::min(block.keys, (first / key_grain + 1) * key_grain);
    const bool as_before = first > 0 && block.queries.size() == positions && block.keys == blocks.back().keys;
    block.matmuls = as_before ? blocks.back().matmuls : make_matmuls(cpu, heads, block);
    blocks.push_back(std::move(block));
  }
  return blocks;
}

/// Allocates the heads' scratchpads for one step, and returns all buffers that they use.
std::vector<Buffer> allocate_scratchpads(CpuLowering& cpu, Heads& heads) {
  std::int64_t scratch_bytes = 0;
  for (const Block& block : heads.blocks) {
    for (const Primitive& matmul : block.matmuls)
      scratch_bytes = std::max(scratch_bytes, matmul.scratch_bytes());
  }
  const std::int64_t rows = heads.rows(heads.blocks[0]);
  heads.exponentials = cpu.allocate_scratchpad(4 * rows * heads.k.length);
  heads.weights = cpu.allocate_scratchpad(4 * rows * heads.k.length);
  heads.scratch = cpu.allocate_scratchpad(scratch_bytes);
  if (heads.group > 1) {
    heads.stacked_queries = cpu.allocate_scratchpad(4 * rows * heads.width);
    heads.stacked_outputs = cpu.allocate_scratchpad(4 * rows * heads.width);
  }
  return {heads.q.buffer,
          heads.k.buffer,
          heads.out.buffer,
          heads.exponentials.buffer,
          heads.weights.buffer,
          heads.scratch.buffer,
          heads.stacked_queries.buffer,
          heads.stacked_outputs.buffer};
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

/// Writes the gradient of the queries of every `part.count`-th block of a head, and sums their terms of the
/// keys' and the values' gradients in `key_total`, [2, keys, width]. `heads.out` holds the output's gradient.
template <class T>
void backward(const Heads& heads, Thread thread, std::int64_t head, Thread part, Buffer of_input,
              float* key_total) {
  float* value_total = key_total + heads.k.length * heads.width;
  std::fill_n(key_total, 2 * heads.k.length * heads.width, 0);
  void* scratch = heads.scratch.of(thread.index);
  auto* wide = heads.exponentials.of<float>(thread.index);
  for (std::size_t index = part.index; index < heads.blocks.size(); index += part.count) {
    const Block& block = heads.blocks[index];
    const T* queries = heads.stacked<T>(thread, heads.q, head, block, heads.stacked_queries);
    const T* gradient = heads.stacked<T>(thread, heads.out, head, block, heads.stacked_outputs);
    T* weights = heads.softmax(thread, queries, head, block);
    block.matmuls[of_values]({weights, gradient, value_total}, scratch);
    block.matmuls[of_weights]({gradient, heads.at<T>(heads.v, head), wide}, scratch);
    for (std::int64_t row = 0; row < heads.rows(block); ++row) {
      softmax_backward(weights + row * block.keys, wide + row * block.keys, block.keys, heads.scale());
    }
    heads.multiply<T>(thread, of_queries, weights, heads.at<T>(heads.k, head), heads.q.in(of_input), head,
                      block);
    block.matmuls[of_keys]({weights, queries, key_total}, scratch);
  }
}

/// Adds up some rows of the totals in the given slices, and stores them as a head's keys' and values'
/// gradients.
template <class T>
void store_totals(const Heads& heads, std::int64_t head, Range rows, const Scratchpad& totals, Range slices,
                  Buffer of_memory) {
  for (const bool values : {false, true}) {
    const Columns to = (values ? heads.v : heads.k).in(of_memory);
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      const std::int64_t at = ((values ? heads.k.length : 0) + row) * heads.width;
      float* total = totals.of<float>(slices.begin) + at;
      for (std::int64_t slice = slices.begin + 1; slice < slices.end; ++slice)
        accumulate(totals.of<float>(slice) + at, heads.width, total);
      convert(total, heads.width, heads.at<T>(to, head, row));
    }
  }
}

/// A head is one task, unless there are threads for several parts of each.
template <class T>
void backward_of_all(const Heads& heads, Thread thread, const Scratchpad& totals, Buffer of_input,
                     Buffer of_memory) {
  const auto parts = static_cast<int>(std::min(thread.count / heads.count, std::ssize(heads.blocks)));
  if (parts < 2) {
    return thread.for_each_task(heads.count, [&](std::int64_t head) {
      backward<T>(heads, thread, head, {}, of_input, totals.of<float>(thread.index));
      store_totals<T>(heads, head, {0, heads.k.length}, totals, {thread.index, thread.index + 1}, of_memory);
    });
  }
  const std::int64_t head = thread.index / parts;
  const Thread part{thread.index % parts, parts};
  if (head < heads.count) backward<T>(heads, thread, head, part, of_input, totals.of<float>(thread.index));
  thread.barrier();
  if (head >= heads.count) return;
  store_totals<T>(heads, head, part.share(heads.k.length), totals, {head * parts, (head + 1) * parts},
                  of_memory);
}

/// `op.heads` counts the query heads.
Backward lower_attention(CpuLowering& cpu, const Attention& op, std::int64_t kv_heads, TensorId out) {
  const std::int64_t width = cpu.shape(out)[2] / op.heads;
  const std::int64_t group = op.heads / kv_heads;
  const auto columns = [&](TensorId id, std::int64_t first, std::int64_t head_count) {
    return Columns{cpu.value(id), first, cpu.shape(id)[1], cpu.shape(id)[2], head_count * width};
  };
  const TensorId memory = op.memory.value_or(op.input);
  Heads heads{.count = cpu.shape(out)[0] * kv_heads,
              .in_sequence = kv_heads,
              .group = group,
              .width = width,
              .causal = op.causal,
              .q = columns(op.input, 0, group),
              .k = columns(memory, cpu.shape(memory)[2] - 2 * kv_heads * width, 1),
              .v = columns(memory, cpu.shape(memory)[2] - kv_heads * width, 1),
              .out = columns(out, 0, group)};
  heads.blocks = make_blocks(cpu, heads);
  const std::string kernel = "dnnsweep:attention+" + heads.blocks[0].matmuls[scores].kernel();
  const std::int64_t work = product({heads.count, group, heads.q.length, heads.k.length + heads.width});
  const auto uses = allocate_scratchpads(cpu, heads);
  cpu.emit_loop(kernel, work, uses, [heads]<class T>(Thread thread) {
    const auto blocks = std::ssize(heads.blocks);
    thread.for_each_task(heads.count * blocks, [&](std::int64_t task) {
      const std::int64_t head = task / blocks;
      const Block& block = heads.blocks[task % blocks];
      const T* queries = heads.stacked<T>(thread, heads.q, head, block, heads.stacked_queries);
      heads.multiply<T>(thread, mix, heads.softmax(thread, queries, head, block), heads.at<T>(heads.v, head),
                        heads.out, head, block);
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
      backward_of_all<T>(back, thread, totals, of_input, of_memory);
    });
    cpu.add_gradient(op.input, of_input);
    if (op.memory) cpu.add_gradient(memory, of_memory);
  };
}

}  // namespace

template <>
Backward lower(CpuLowering& cpu, const Attention& op, TensorId out) {
  return lower_attention(cpu, op, op.heads, out);
}

template <>
Backward lower(CpuLowering& cpu, const GroupedAttention& op, TensorId out) {
  if (op.writes_cache) {
    const KvCache cache(cpu, op, cpu.shape(op.input)[1]);
    const Buffer input = cpu.value(op.input);
    cpu.emit("dnnsweep:write_cache", {input, cache.buffer},
             cache.writing(cpu.settings().precision, input, cache.length));
  }
  return lower_attention(cpu, {.input = op.input, .heads = op.heads, .causal = true}, op.kv_heads, out);
}

}  // namespace dnnsweep::onednn
