// The rules that a graph must follow for the backends to run it. The models' own graphs follow them by
// construction, so only those from a file are checked.
#pragma once

#include "models/graph/graph.hpp"

namespace dnnsweep {

inline constexpr std::size_t max_axes = 4;

/// Fills in the shape of each activation that has none. Throws ModelError, naming the node or the tensor.
void validate(Graph& graph);

}  // namespace dnnsweep
