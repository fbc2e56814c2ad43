// The RMS norm of one row, for the rms_norm op and for the heads that the rotary op normalises.
#pragma once

#include "backends/onednn/lowering.hpp"

namespace dnnsweep::onednn {

struct RowNorm {
  Buffer scale;  // [width], in fp32
  std::int64_t width = 0;
  float epsilon = 0;

  /// 1 / sqrt(mean(x^2) + epsilon).
  template <class T>
  float factor(const T* x) const {
    float squares = 0;
#pragma omp simd reduction(+ : squares)
    for (std::int64_t i = 0; i < width; ++i) squares += load(x[i]) * load(x[i]);
    return 1 / std::sqrt(squares / static_cast<float>(width) + epsilon);
  }

  /// Writes the gradient of x to `of_x`, which may be `gradient`, or adds it there. Adds the row's term to
  /// `of_scale`.
  template <bool adding, class T>
  void backward(const T* x, const T* gradient, T* of_x, float* of_scale) const {
    const float* scales = scale.data<float>();
    const std::int64_t count = width;
    const float r = factor(x);
    float dot = 0;
#pragma omp simd reduction(+ : dot)
    for (std::int64_t i = 0; i < count; ++i) {
      const float term = load(gradient[i]) * load(x[i]) * r;
      of_scale[i] += term;
      dot += term * scales[i];
    }
    const float slope = dot * r / static_cast<float>(count);
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) {
      const float term = r * (load(gradient[i]) * scales[i] - slope * load(x[i]));
      store(of_x[i], adding ? load(of_x[i]) + term : term);
    }
  }
};

/// The gradient of a scale. Each thread sums its own rows, and the threads' sums are added in order.
struct ScaleGradient {
  ScaleGradient(CpuLowering& cpu, std::int64_t size)
      : width(size), total(cpu.allocate_floats(size)), sums(cpu.allocate_scratchpad(4 * size)) {}

  /// This thread's sums, set to zero.
  float* begin(Thread thread) const {
    std::fill_n(sums.of<float>(thread.index), width, 0);
    return sums.of<float>(thread.index);
  }

  /// All threads must call this.
  void finish(Thread thread) const {
    thread.barrier();
    const Range mine = thread.share(width, line_floats);
    float* to = total.data<float>() + mine.begin;
    std::fill_n(to, mine.size(), 0);
    for (int other = 0; other < thread.count; ++other)
      accumulate(sums.of<float>(other) + mine.begin, mine.size(), to);
  }

  std::int64_t width;
  Buffer total;
  Scratchpad sums;
};

}  // namespace dnnsweep::onednn
