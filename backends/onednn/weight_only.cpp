#include "backends/onednn/weight_only.hpp"

#include <fmt/format.h>

#include "backends/onednn/weight_only_matmul.hpp"

namespace dnnsweep::onednn {
namespace {

/// Each part runs on the kernel that suits its number of rows.
void emit_parts(CpuLowering& cpu, WeightOnlyMatmul matmul) {
  std::vector<WeightOnlyPart> few_rows, many_rows;
  for (const WeightOnlyPart& part : matmul.parts) {
    const bool few = part.rows.size() <= most_gemv_rows && widest_vectors() != Vectors::sse;
    (few ? few_rows : many_rows).push_back(part);
  }
  matmul.parts = std::move(few_rows);
  if (!matmul.parts.empty()) emit_gemv(cpu, matmul);
  matmul.parts = std::move(many_rows);
  if (!matmul.parts.empty()) emit_dequantised_tiles(cpu, matmul);
}

}  // namespace

void emit_weight_only(CpuLowering& cpu, const Dense& op, TensorId out, Precision precision) {
  const std::int64_t rows = cpu.graph()[out].rows();
  const std::int64_t outputs = cpu.shape(op.weight)[0];
  const auto [stored, tiles] = integer_weights(cpu, op.weight, precision, {{0, outputs}});
  emit_parts(cpu, {.parts = {{tiles[0], {0, rows}}},
                   .rows = rows,
                   .outputs = outputs,
                   .stored = stored,
                   .input = cpu.value(op.input),
                   .output = cpu.value(out),
                   .bias = op.bias ? cpu.parameters().in_fp32(*op.bias) : Buffer(),
                   .residual = op.residual ? cpu.value(*op.residual) : Buffer(),
                   .activation = op.activation});
}

Buffer emit_weight_only_groups(CpuLowering& cpu, const GroupedMatmul& grouped, Buffer input,
                               Precision precision) {
  const std::vector<GroupTile> planned = grouped.tiles();
  std::vector<Range> row_ranges;
  row_ranges.reserve(planned.size());
  for (const GroupTile& tile : planned) row_ranges.push_back(grouped.weight_rows(tile));
  const auto [stored, tiles] = integer_weights(cpu, grouped.weight(), precision, row_ranges);
  std::vector<WeightOnlyPart> parts;
  for (std::size_t i = 0; i < planned.size(); ++i) {
    const Range rows = grouped.rows_of(planned[i].group);
    if (rows.size() > 0) parts.push_back({tiles[i], rows, planned[i].columns.begin});
  }
  const Buffer output = cpu.allocate(matrix(grouped.rows(), grouped.outputs(), cpu.type()));
  emit_parts(cpu, {parts, grouped.rows(), grouped.outputs(), stored, input, output});
  return output;
}

std::optional<std::string> own_matmul_note(const std::vector<std::string>& kernels) {
  if (std::ranges::find(kernels, gemv_kernel) == kernels.end()) return {};
  return fmt::format("matmuls of up to {} rows use dnnsweep's own weight-only kernel, not oneDNN's",
                     most_gemv_rows);
}

}  // namespace dnnsweep::onednn
