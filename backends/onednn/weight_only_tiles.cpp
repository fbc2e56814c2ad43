// A weight-only matmul of many rows. A task is a panel of the outputs and a block of the rows. It walks the
// inputs in slices, so that the dequantised tile stays in cache while oneDNN multiplies all the rows by it.
#include <cstring>

#include "backends/onednn/tasks.hpp"
#include "backends/onednn/weight_only_matmul.hpp"

namespace dnnsweep::onednn {
namespace {

struct Tiling {
  Tiling(const IntegerWeights& weights, int element_bytes) {
    constexpr std::int64_t tile_bytes = 1 << 17;
    const std::int64_t most_slice_groups = tile_bytes / element_bytes / group_inputs / panel_outputs;
    slices = divide_up(weights.groups(), most_slice_groups);
    slice_groups = divide_up(weights.groups(), slices);
  }

  std::int64_t depth() const { return slice_groups * group_inputs; }
  /// Of the copied input's rows. An odd number of groups spreads consecutive rows over the cache's sets.
  std::int64_t stride() const { return (slice_groups | 1) * group_inputs; }

  std::int64_t slices, slice_groups;
};

std::vector<PanelTask> tasks_of(const std::vector<WeightOnlyPart>& parts) {
  constexpr std::int64_t most_block_rows = 512;
  constexpr std::int64_t least_block_rows = 64;  // each block dequantises the panel again
  std::int64_t panels = 0;
  for (const WeightOnlyPart& part : parts) panels += part.weights.panels();
  const std::int64_t for_threads = divide_up(task_count(), panels);
  std::vector<PanelTask> tasks;
  for (std::size_t part = 0; part < parts.size(); ++part) {
    const auto& [weights, rows, first_output] = parts[part];
    const std::int64_t block_rows =
        divide_up(rows.size(), std::max(divide_up(rows.size(), most_block_rows),
                                        std::min(for_threads, rows.size() / least_block_rows)));
    for (std::int64_t row = rows.begin; row < rows.end; row += block_rows) {
      for (std::int64_t panel = 0; panel < weights.panels(); ++panel)
        tasks.push_back({part, {row, std::min(rows.end, row + block_rows)}, panel});
    }
  }
  return tasks;
}

/// Copies the input as [slice, row, input], padded with zeros to equal slices.
Buffer emit_input_slices(CpuLowering& cpu, const WeightOnlyMatmul& matmul, const Tiling& tiling) {
  const std::int64_t rows = matmul.rows;
  const std::int64_t inputs = matmul.parts[0].weights.inputs;
  const Buffer input = matmul.input;
  const Buffer copy = cpu.allocate(matrix(tiling.slices * rows, tiling.stride(), cpu.type()));
  cpu.emit_loop("dnnsweep:slice_input", rows * inputs, {input, copy}, [=]<class T>(Thread thread) {
    const Range mine = thread.share(rows);
    for (std::int64_t row = mine.begin; row < mine.end; ++row) {
      for (std::int64_t slice = 0; slice < tiling.slices; ++slice) {
        const std::int64_t first = slice * tiling.depth();
        T* to = copy.data<T>() + (slice * rows + row) * tiling.stride();
        T* end = to + tiling.depth();
        if (first < inputs)
          to = std::copy_n(input.data<T>() + row * inputs + first, std::min(tiling.depth(), inputs - first),
                           to);
        std::fill(to, end, T{});
      }
    }
  });
  return copy;
}

/// fp32 is [input, output]. bf16 is [pair of inputs, output, 2], as oneDNN packs it for itself.
Layout tile_layout(std::int64_t depth, Type type) {
  return {{depth, panel_outputs}, type, type == Type::bf16 ? Tag::BA16a64b2a : Tag::ab};
}

/// Writes a group of a panel in the tile's layout. Integers of 8 bits are exact in bf16, and the epilogue
/// scales their sums. Those of 4 bits are scaled here, and rounded to T.
template <class P, class T>
void dequantise(const IntegerWeights& weights, std::int64_t panel, std::int64_t group, T* tile) {
  constexpr int bits = 32 / P::per_word;
  const std::uint32_t* words = weights.words_of(panel, group);
  alignas(64) std::array<float, panel_outputs> scales;
  if constexpr (P::scales_groups) convert(weights.scales_of(panel, group), panel_outputs, scales.data());
  const auto weight = [&](std::uint32_t word, int place, int output) {
    const auto integer = static_cast<int>(word >> (place * bits) & P::mask) - P::offset;
    return static_cast<float>(integer) * (P::scales_groups ? scales[output] : 1);
  };
  const auto rounded = [](float value) {  // to nearest, ties to even, in the upper 16 bits
    const auto exact = std::bit_cast<std::uint32_t>(value);
    return P::scales_groups ? exact + 0x7FFF + (exact >> 16 & 1) : exact;
  };
  for (int word = 0; word < P::words; ++word, words += panel_outputs, tile += P::per_word * panel_outputs) {
    for (int at = 0; at < panel_outputs; at += line_floats) __builtin_prefetch(words + words_ahead + at);
#pragma omp simd
    for (int output = 0; output < panel_outputs; ++output) {
      const std::uint32_t packed = words[output];
#pragma GCC unroll 4
      for (int place = 0; place < P::per_word; place += 2) {
        const float first = weight(packed, place, output), second = weight(packed, place + 1, output);
        if constexpr (std::is_same_v<T, float>) {
          tile[place * panel_outputs + output] = first;
          tile[(place + 1) * panel_outputs + output] = second;
        } else {
          const std::uint32_t pair = rounded(first) >> 16 | (rounded(second) & 0xFFFF0000);
          std::memcpy(tile + place * panel_outputs + 2 * output, &pair, sizeof(pair));
        }
      }
    }
  }
}

}  // namespace

void emit_dequantised_tiles(CpuLowering& cpu, const WeightOnlyMatmul& matmul) {
  const IntegerWeights& format = matmul.parts[0].weights;
  const Tiling tiling(format, element_bytes(cpu.settings().precision));
  const Buffer input = emit_input_slices(cpu, matmul, tiling);
  const Layout tile = tile_layout(tiling.depth(), cpu.type());
  const std::vector<PanelTask> tasks = tasks_of(matmul.parts);

  std::map<std::int64_t, std::array<const Primitive*, 2>>
      calls;  // by rows: for the first slice, and the rest
  std::int64_t all_rows = 0, scratch_bytes = 0;
  for (const PanelTask& task : tasks) {
    const std::int64_t rows = task.rows.size();
    all_rows += rows;
    if (calls.contains(rows)) continue;
    for (int slice = 0; slice < std::min<std::int64_t>(tiling.slices, 2); ++slice) {
      calls[rows][slice] = shared_matmul(cpu, matrix(rows, tiling.depth(), cpu.type(), tiling.stride()), tile,
                                         matrix(rows, panel_outputs, Type::f32), slice > 0);
      scratch_bytes = std::max(scratch_bytes, calls[rows][slice]->scratch_bytes());
    }
  }
  const auto& [most_rows, largest_calls] = *calls.rbegin();
  const std::int64_t sums_at = bytes_of(tile);
  const std::int64_t scratch_at = sums_at + bytes_of(matrix(most_rows, panel_outputs, Type::f32));
  const Scratchpad memory = cpu.allocate_scratchpad(scratch_at + scratch_bytes);
  const std::string kernel = largest_calls[0]->kernel() + ":dequantised_tiles";

  std::vector<Buffer> uses = matmul.uses(memory.buffer);
  uses.push_back(input);
  format.with_packing([&]<class P>(P /*packing*/) {
    const auto multiply = [=]<class T>(Thread thread) {
      T* values = memory.of<T>(thread.index);
      auto* totals = reinterpret_cast<float*>(memory.of(thread.index) + sums_at);
      thread.for_each_task(std::ssize(tasks), [&](std::int64_t task) {
        const auto [index, rows, panel] = tasks[task];
        const WeightOnlyPart& part = matmul.parts[index];
        const auto [writing, adding] = calls.at(rows.size());
        for (std::int64_t slice = 0; slice < tiling.slices; ++slice) {
          for (std::int64_t i = 0; i < tiling.slice_groups; ++i) {
            const std::int64_t group = slice * tiling.slice_groups + i;  // the padding meets inputs of zero
            dequantise<P>(part.weights, panel, std::min(group, format.groups() - 1),
                          values + i * group_inputs * panel_outputs);
          }
          const T* x = input.data<T>() + (slice * matmul.rows + rows.begin) * tiling.stride();
          (slice == 0 ? *writing : *adding)({x, values, totals}, memory.of(thread.index) + scratch_at);
        }
        matmul.finish<T>(totals, part, rows, panel);
      });
    };
    cpu.emit_loop(kernel, all_rows * panel_outputs * format.inputs / 16, uses, multiply);
  });
}

}  // namespace dnnsweep::onednn
