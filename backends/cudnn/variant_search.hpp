// Chooses a model's variants, by loading it with each, comparing the results and timing the step.
#pragma once

#include "backends/cudnn/model.hpp"

namespace dnnsweep::cudnn {

/// Replaces the search: `none`, or names of variants with commas between them.
inline constexpr const char* variants_variable = "DNNSWEEP_CUDNN_VARIANTS";

/// Returns the model at its seeded weights. There is no search if `options` has an earlier round's choices.
std::unique_ptr<GpuModel> load_fastest(Device& device, Nvml& nvml, const Graph& graph,
                                       const LoadOptions& options);

}  // namespace dnnsweep::cudnn
