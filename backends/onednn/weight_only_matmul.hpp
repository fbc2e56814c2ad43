// The two ways to multiply by integer weights, and the epilogue that they share.
#pragma once

#include "backends/onednn/epilogue.hpp"
#include "backends/onednn/integer_weights.hpp"

namespace dnnsweep::onednn {

/// Rows of the input, and the tile of the weight that multiplies them.
struct WeightOnlyPart {
  IntegerWeights weights;
  Range rows;
  std::int64_t first_output = 0;
};

/// [rows, inputs] -> [rows, outputs]. A dense layer has one part. All parts have the same inputs and bits.
struct WeightOnlyMatmul {
  std::vector<WeightOnlyPart> parts;
  std::int64_t rows = 0;
  std::int64_t outputs = 0;
  Buffer stored, input, output;
  Buffer bias = {}, residual = {};
  Activation activation = Activation::none;

  std::vector<Buffer> uses(Buffer scratch) const { return {stored, input, bias, residual, output, scratch}; }

  /// Writes some rows of a part's panel of the output from their sums, [row, output], which it overwrites.
  template <class T>
  void finish(float* sums, const WeightOnlyPart& part, Range some_rows, std::int64_t panel) const {
    const IntegerWeights& weights = part.weights;
    const std::int64_t first = part.first_output + panel * panel_outputs;
    const std::int64_t count = std::min(panel_outputs, weights.outputs - panel * panel_outputs);
    const Clamp clamp(activation);
    for (std::int64_t row = some_rows.begin; row < some_rows.end; ++row, sums += panel_outputs) {
      const std::int64_t at = row * outputs + first;
      if (weights.bits == 8) {
        const Bf16* scales = weights.scales_of(panel);
#pragma omp simd
        for (std::int64_t i = 0; i < panel_outputs; ++i) sums[i] *= load(scales[i]);
      }
      if (bias) accumulate(bias.data<float>() + first, count, sums);
      if (residual) accumulate(residual.data<T>() + at, count, sums);
      T* y = output.data<T>() + at;
#pragma omp simd
      for (std::int64_t i = 0; i < count; ++i) store(y[i], clamp(sums[i]));
    }
  }
};

/// Some rows and one panel of a part.
struct PanelTask {
  std::size_t part = 0;
  Range rows;
  std::int64_t panel = 0;
};

/// Our own kernel, which multiplies in fp32 as it reads the weights. It needs AVX2.
void emit_gemv(CpuLowering& cpu, const WeightOnlyMatmul& matmul);
inline constexpr std::int64_t most_gemv_rows = 8;
inline constexpr std::string_view gemv_kernel = "dnnsweep:weight_only_gemv";

/// oneDNN's float matmul, on tiles of the weight that each thread dequantises into its cache in every step.
void emit_dequantised_tiles(CpuLowering& cpu, const WeightOnlyMatmul& matmul);

}  // namespace dnnsweep::onednn
