// One graph of any size on two workers, tensor by tensor.
#pragma once

#include "suite/verify/faults.hpp"
#include "suite/workers/worker.hpp"

namespace dnnsweep::verify {

/// Tensors travel as JSON, so larger ones are not read.
inline constexpr std::int64_t max_values_to_read = std::int64_t{1} << 24;

/// The number of values that compare_tensors() reads from each worker if it finds no fault.
std::int64_t values_to_read(const Graph& graph);

/// Stops at the first tensor that differs. `baseline_graph` may have another precision. Gradients are
/// compared only in fp32, as a deep model's differ widely in 16 bits. In 8 bits, outputs are compared
/// as far as the first max_verified_layers quantised layers. Throws CaseError.
Faults compare_tensors(Worker& worker, const Graph& graph, Worker& baseline, const Graph& baseline_graph,
                       const LoadOptions& options);

}  // namespace dnnsweep::verify
