// A weight-only matmul of a few rows is limited by reading the weights, if it spends little on each. This one
// spends a mask, a conversion and an FMA on a vector of them. A masked integer is still shifted and has its
// offset, so the inputs are divided by the shift beforehand, and each group's sum starts at minus the offset
// times the sum of its inputs.
#include <immintrin.h>

#include <cstring>

#include "backends/onednn/weight_only_matmul.hpp"

namespace dnnsweep::onednn {
namespace {

constexpr int kernel_rows = 4;  // the most that one pass over a panel multiplies

/// One row's inputs of a group, prepared as above.
struct InputGroup {
  std::array<float, group_inputs> values;
  float start;
};

/// The last integer of a word is shifted down instead, as the conversion would read its top bit as a sign.
template <class P>
constexpr std::array<float, group_inputs> inverse_shifts() {
  std::array<float, group_inputs> factors{};
  for (int i = 0; i < group_inputs; ++i) {
    const int place = i % P::per_word;
    factors[i] = place + 1 == P::per_word ? 1 : 1 / static_cast<float>(1U << (place * 32 / P::per_word));
  }
  return factors;
}

/// Writes [group, row] for some of the rows.
template <class P, class T>
void prepare_inputs(const T* input, std::int64_t inputs, Range rows, InputGroup* prepared) {
  static constexpr std::array factors = inverse_shifts<P>();
  for (std::int64_t first = 0; first < inputs; first += group_inputs) {
    for (std::int64_t row = rows.begin; row < rows.end; ++row, ++prepared) {
      const T* x = input + row * inputs + first;
      std::array<T, group_inputs> padded;
      if (inputs - first < group_inputs) {
        std::fill(std::copy_n(x, inputs - first, padded.begin()), padded.end(), T{});
        x = padded.data();
      }
      float total = 0;
#pragma omp simd reduction(+ : total) simdlen(16)
      for (int i = 0; i < group_inputs; ++i) {
        total += load(x[i]);
        prepared->values[i] = load(x[i]) * factors[i];
      }
      prepared->start = -P::offset * total;
    }
  }
}

template <class T, int lanes>
struct Vector {
  using Type [[gnu::vector_size(sizeof(T) * lanes)]] = T;
};

// With a plain expression, the compiler would fill these vectors one lane at a time.
[[DNNSWEEP_AVX512]] void broadcast(float value, __m512& to) { to = _mm512_set1_ps(value); }
[[DNNSWEEP_AVX2]] void broadcast(float value, __m256& to) { to = _mm256_set1_ps(value); }
[[DNNSWEEP_AVX512]] void widen(const Bf16* from, __m512& to) {
  const __m512i words =
      _mm512_maskz_cvtepu16_epi32(0xFFFF, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
  to = _mm512_castsi512_ps(_mm512_maskz_slli_epi32(0xFFFF, words, 16));
}
[[DNNSWEEP_AVX2]] void widen(const Bf16* from, __m256& to) {
  const __m256i words = _mm256_cvtepu16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
  to = _mm256_castsi256_ps(_mm256_slli_epi32(words, 16));
}

/// Adds a group's part to `sums` [row, output], for the outputs of `width` vectors.
template <class P, int lanes, int rows, int width>
void add_group(const std::uint32_t* words, const Bf16* scales, const InputGroup* x, float* sums) {
  using Floats = Vector<float, lanes>::Type;
  using Integers = Vector<std::int32_t, lanes>::Type;
  using Words = Vector<std::uint32_t, lanes>::Type;
  constexpr int bits = 32 / P::per_word;

  Floats partial[rows][width];
#pragma GCC unroll 16
  for (int i = 0; i < rows * width; ++i) broadcast(x[i / width].start, partial[i / width][i % width]);
  for (int word = 0; word < P::words; ++word) {
#pragma GCC unroll 4
    for (int at = 0; at < width * lanes; at += line_floats)
      __builtin_prefetch(words + word * panel_outputs + words_ahead + at);
#pragma GCC unroll 32
    for (int i = 0; i < P::per_word * width; ++i) {
      const int place = i / width;
      Words packed;
      std::memcpy(&packed, words + word * panel_outputs + i % width * lanes, sizeof(packed));
      packed = place + 1 == P::per_word ? packed >> (32 - bits) : packed & (P::mask << (place * bits));
      const Floats weights = __builtin_convertvector(__builtin_convertvector(packed, Integers), Floats);
#pragma GCC unroll 4
      for (int row = 0; row < rows; ++row) {
        Floats input;
        broadcast(x[row].values[word * P::per_word + place], input);
        partial[row][i % width] += weights * input;
      }
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < rows * width; ++i) {
    Floats term = partial[i / width][i % width];
    if constexpr (P::scales_groups) {
      Floats scale;
      widen(scales + i % width * lanes, scale);
      term *= scale;
    }
    float* to = sums + i / width * panel_outputs + i % width * lanes;
    Floats total;
    std::memcpy(&total, to, sizeof(total));
    total += term;
    std::memcpy(to, &total, sizeof(total));
  }
}

template <class P, int lanes, int rows>
void multiply_panel(const IntegerWeights& weights, std::int64_t panel, const InputGroup* x, float* sums) {
  // The partial sums fill up to half the registers. Eight of them spill beside the masks of 4 bits.
  constexpr int width = lanes == 16 ? 4 : rows > 2 ? 2 : rows == 1 && !P::scales_groups ? 8 : 4;
  constexpr std::int64_t group_words = P::words * panel_outputs;
  const std::uint32_t* words = weights.words_of(panel);
  const Bf16* scales = weights.scales_of(panel);
  for (std::int64_t group = 0; group < weights.groups(); ++group, words += group_words, x += rows) {
    for (std::int64_t first = 0; first < panel_outputs; first += width * lanes)
      add_group<P, lanes, rows, width>(words + first, scales + first, x, sums + first);
    if (P::scales_groups) scales += panel_outputs;
  }
}

using PanelKernel = void (*)(const IntegerWeights&, std::int64_t, const InputGroup*, float*);

template <class P, int rows>
[[DNNSWEEP_AVX512]] void panel_in_avx512(const IntegerWeights& weights, std::int64_t panel,
                                         const InputGroup* x, float* sums) {
  multiply_panel<P, 16, rows>(weights, panel, x, sums);
}

template <class P, int rows>
[[DNNSWEEP_AVX2]] void panel_in_avx2(const IntegerWeights& weights, std::int64_t panel, const InputGroup* x,
                                     float* sums) {
  multiply_panel<P, 8, rows>(weights, panel, x, sums);
}

template <class P, int most_rows = kernel_rows>
PanelKernel panel_kernel(std::int64_t rows) {
  if constexpr (most_rows > 1) {
    if (rows < most_rows) return panel_kernel<P, most_rows - 1>(rows);
  }
  return widest_vectors() == Vectors::avx512 ? panel_in_avx512<P, most_rows> : panel_in_avx2<P, most_rows>;
}

}  // namespace

void emit_gemv(CpuLowering& cpu, const WeightOnlyMatmul& matmul) {
  const IntegerWeights& format = matmul.parts[0].weights;
  std::vector<PanelTask> tasks;
  std::int64_t most_rows = 0;
  for (std::size_t part = 0; part < matmul.parts.size(); ++part) {
    const auto& [weights, rows, first_output] = matmul.parts[part];
    for (std::int64_t panel = 0; panel < weights.panels(); ++panel) tasks.push_back({part, rows, panel});
    most_rows = std::max(most_rows, rows.size());
  }
  const Scratchpad inputs =
      cpu.allocate_scratchpad(product({format.groups(), most_rows, sizeof(InputGroup)}));
  format.with_packing([&]<class P>(P /*packing*/) {
    std::array<PanelKernel, kernel_rows> kernels{};
    for (int rows = 1; rows <= kernel_rows; ++rows) kernels[rows - 1] = panel_kernel<P>(rows);
    const auto multiply = [=]<class T>(Thread thread) {
      std::int64_t prepared_from = -1;  // the first of the rows in this thread's scratchpad
      thread.for_each_task(std::ssize(tasks), [&](std::int64_t task) {
        const auto [index, all_rows, panel] = tasks[task];
        const WeightOnlyPart& part = matmul.parts[index];
        const bool is_prepared = std::exchange(prepared_from, all_rows.begin) == all_rows.begin;
        const auto passes = static_cast<int>(divide_up(all_rows.size(), kernel_rows));
        for (int pass = 0; pass < passes; ++pass) {
          const Range share = Thread{pass, passes}.share(all_rows.size());
          const Range rows{all_rows.begin + share.begin, all_rows.begin + share.end};
          InputGroup* prepared = inputs.of<InputGroup>(thread.index) + share.begin * format.groups();
          if (!is_prepared) prepare_inputs<P>(matmul.input.data<T>(), format.inputs, rows, prepared);
          alignas(64) std::array<float, kernel_rows * panel_outputs> sums{};
          kernels[rows.size() - 1](part.weights, panel, prepared, sums.data());
          matmul.finish<T>(sums.data(), part, rows, panel);
        }
      });
    };
    cpu.emit_loop(std::string(gemv_kernel), std::ssize(tasks) * panel_outputs * format.inputs / 4,
                  matmul.uses(inputs.buffer), multiply);
  });
}

}  // namespace dnnsweep::onednn
