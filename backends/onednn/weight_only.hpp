// Dense layers and grouped matmuls in w8a16 and w4a16.
#pragma once

#include "backends/onednn/grouped_matmul.hpp"

namespace dnnsweep::onednn {

void emit_weight_only(CpuLowering& cpu, const Dense& op, TensorId out, Precision precision);
/// Returns the output.
Buffer emit_weight_only_groups(CpuLowering& cpu, const GroupedMatmul& grouped, Buffer input,
                               Precision precision);

/// The note for the row's message if one of these kernels is a matmul of ours, and not oneDNN's.
std::optional<std::string> own_matmul_note(const std::vector<std::string>& kernels);

}  // namespace dnnsweep::onednn
