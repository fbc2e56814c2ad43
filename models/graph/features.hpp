// The names of the features that a worker implements: modes, precisions, optimizers, `ranks`, feeds, op
// names, and the models that have a ModelSource.
#pragma once

#include <string>
#include <vector>

#include "models/graph/graph.hpp"

namespace dnnsweep {

using Features = std::vector<std::string>;

/// Everything that a graph of this release can need, unless it has a ModelSource.
Features all_features();
/// What a worker that lists no features is assumed to have. This list never grows.
Features first_release_features();
/// Each feature once.
Features features_needed(const Graph& graph);
/// Those of them that are not `listed`.
Features features_missing(const Graph& graph, const Features& listed);

}  // namespace dnnsweep
