#include "backends/onednn/ceilings.hpp"

#include <chrono>

#include "backends/bandwidth/bandwidth.hpp"
#include "backends/onednn/eight_bit_operands.hpp"
#include "backends/onednn/host.hpp"
#include "backends/onednn/packed.hpp"
#include "backends/onednn/threads.hpp"
#include "models/graph/seeded.hpp"

namespace dnnsweep::onednn {
namespace {

constexpr std::int64_t every_thread = std::numeric_limits<std::int64_t>::max();

struct Probe {
  double work = 0;  // of all threads in one run
  Loop loop;
  double best_rate = 0;

  void run_for(std::chrono::milliseconds time) {
    using Clock = std::chrono::steady_clock;
    const auto end = Clock::now() + time;
    for (auto start = Clock::now(); start < end; start = Clock::now()) {
      run_loop(every_thread, loop);
      best_rate = std::max(best_rate, work / std::chrono::duration<double>(Clock::now() - start).count());
    }
  }
};

/// Fills the memory with random values, because a processor clocks higher on zeros.
Loop filling(Precision precision, const std::shared_ptr<Pages>& memory, std::int64_t bytes_each) {
  return vectorised(precision, [=]<class T>(Thread thread) {
    const std::int64_t count = bytes_each / static_cast<std::int64_t>(sizeof(T));
    T* mine = static_cast<T*>(memory->data()) + thread.index * count;
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i)
      store(mine[i], static_cast<float>(static_cast<int>(mix(i) >> 48)) / 65536 - 0.5F);
  });
}

/// Of the input, the weight and the output.
std::array<Type, 3> matmul_types(Precision precision) {
  switch (precision) {
    case Precision::int8:
      return {Type::u8, Type::s8, Type::s32};
    case Precision::fp8:
      return {Type::f8_e4m3, Type::f8_e4m3, Type::f32};
    case Precision::fp32:
    case Precision::tf32:
    case Precision::bf16:
    case Precision::fp16:
    case Precision::w8a16:
    case Precision::w4a16:
      return {type_of(precision), type_of(precision), type_of(precision)};
  }
  unknown_value(precision);
}

/// The primitive that a dense layer of the precision runs on.
Primitive matmul_of(Precision precision, std::int64_t rows, std::int64_t depth, std::int64_t columns) {
  const auto [input, weight, output] = matmul_types(precision);
  if (!runs_dense_as_conv(precision)) {
    const Layout stored = is_quantised(precision) ? Layout({depth, columns}, weight, Tag::any)
                                                  : transposed(packed(rows, {columns, depth}, weight));
    return serial_matmul(matrix(rows, depth, input), stored, matrix(rows, columns, output));
  }
  const OneThread one_thread;
  return {dnnl::convolution_forward::primitive_desc(
              engine(), dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct,
              Layout({1, depth, 1, rows}, input, Tag::nhwc), Layout({columns, depth, 1, 1}, weight, Tag::any),
              Layout({1, columns, 1, rows}, output, Tag::nhwc), {1, 1}, {0, 0}, {0, 0}, attributes()),
          {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST}};
}

/// Each thread repeats a matmul of its own, with packed weights, that fits its cache.
Probe matmul_probe(Precision precision, std::int64_t rows, std::int64_t depth, std::int64_t columns) {
  const Primitive multiply = matmul_of(precision, rows, depth, columns);
  constexpr std::int64_t matrix_bytes = (1 << 20) + 1024;  // room for any of the three, in other cache sets
  const std::int64_t bytes_each = 3 * matrix_bytes + round_up_to_lines(multiply.scratch_bytes()) * 4;
  const auto memory = std::make_shared<Pages>(bytes_each * thread_count());
  run_loop(every_thread, filling(precision, memory, bytes_each));
  const std::int64_t flops = 2 * rows * depth * columns;
  const std::int64_t repeats = 200'000'000 / flops + 1;
  return {static_cast<double>(flops * repeats * thread_count()), [=](Thread thread) {
            auto* mine = static_cast<std::byte*>(memory->data()) + thread.index * bytes_each;
            for (std::int64_t i = 0; i < repeats; ++i) {
              multiply({mine, mine + matrix_bytes, mine + 2 * matrix_bytes}, mine + 3 * matrix_bytes);
            }
          }};
}

}  // namespace

Ceilings measure_ceilings(Precision precision) {
  require_precision(precision);
  if (!quantises_inputs(precision)) precision = float_precision(precision);
  std::array multiplying{matmul_probe(precision, 96, 256, 64), matmul_probe(precision, 192, 256, 256),
                         matmul_probe(precision, 256, 1024, 256)};

  // The probes are interleaved, so that a burst of noise cannot cover all runs of one.
  for (int round = 0; round < 8; ++round) {
    for (Probe& probe : multiplying) probe.run_for(std::chrono::milliseconds(30));
  }
  return {std::ranges::max(multiplying, {}, &Probe::best_rate).best_rate, measure_read_bandwidth()};
}

}  // namespace dnnsweep::onednn
