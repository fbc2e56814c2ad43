// What a platform's description says of a case, before anything is loaded.
#pragma once

#include <string>

#include "models/graph/work.hpp"
#include "suite/workers/platform.hpp"

namespace dnnsweep {

/// The graph for counting bytes: what a quantised case leaves in floats has the platform's type.
Graph as_stored_on(const Platform& platform, Graph graph);
Work count_work(const Graph& graph, const Platform& platform);

/// The work of a ModelSource, from a worker's reply to `load` or `count`. What it could not count is 0.
Work reported_work(const Loaded& loaded);
/// A member of the case's Work, unless it was not counted.
std::optional<std::int64_t> known_count(const Case& spec, std::int64_t count);

/// Why the case will be `unsupported`, or nothing. A worker may still refuse a case for its ops or sizes.
std::string why_unsupported(const Graph& graph, const Platform& platform);

}  // namespace dnnsweep
