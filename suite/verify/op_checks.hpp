// The checks of a worker on a small graph in a float precision.
#pragma once

#include "suite/verify/faults.hpp"
#include "suite/verify/observation.hpp"

namespace dnnsweep::verify {

/// Against the reference's plain loops. Without tensors, only the loss and the checksum are checked.
Faults check_against_reference(const Graph& graph, const Observation& seen);

/// Against another observation, in fp32, tensor by tensor.
Faults check_against_baseline(const Graph& graph, const Observation& seen, const Observation& baseline);

/// What must hold within one backend: the checksum is of the logits that were read, the norm and the update
/// are of the gradients that were read, and inspection changes nothing.
Faults check_consistency(const Graph& graph, const Observation& seen);

/// Feeds the optimizer's formula the worker's own gradients, which shrink as it learns, so that every decay
/// shows.
Faults check_optimizer(Worker& worker, Optimizer optimizer, Precision precision);

}  // namespace dnnsweep::verify
