#include "backends/onednn/weight_only.hpp"

#include <fmt/format.h>

#include "backends/onednn/weight_only_matmul.hpp"

namespace dnnsweep::onednn {

void emit_weight_only(CpuLowering& cpu, const Dense& op, TensorId out, Precision precision) {
  const WeightOnlyMatmul matmul{.weights = integer_weights(cpu, op.weight, precision),
                                .rows = cpu.graph()[out].rows(),
                                .input = cpu.value(op.input),
                                .bias = op.bias ? cpu.parameters().in_fp32(*op.bias) : Buffer(),
                                .residual = op.residual ? cpu.value(*op.residual) : Buffer(),
                                .output = cpu.value(out),
                                .activation = op.activation};
  if (matmul.rows <= most_gemv_rows && widest_vectors() != Vectors::sse) return emit_gemv(cpu, matmul);
  emit_dequantised_tiles(cpu, matmul);
}

std::optional<std::string> own_matmul_note(const std::vector<std::string>& kernels) {
  if (std::ranges::find(kernels, gemv_kernel) == kernels.end()) return {};
  return fmt::format("matmuls of up to {} rows use dnnsweep's own weight-only kernel, not oneDNN's",
                     most_gemv_rows);
}

}  // namespace dnnsweep::onednn
