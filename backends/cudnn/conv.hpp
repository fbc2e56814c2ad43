// A convolution as an operation of an EngineGraph.
#pragma once

#include "backends/cudnn/engine_graph.hpp"

namespace dnnsweep::cudnn {

/// The forward pass alone, with its sums in the type `summed`.
Descriptor conv_forward_operation(const Conv& op, const Value& x, const Value& w, const Value& y,
                                  cudnnDataType_t summed);

}  // namespace dnnsweep::cudnn
