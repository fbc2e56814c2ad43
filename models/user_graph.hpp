// The model `graph`: a user's own, which a case names by the digest of its file.
#pragma once

#include <filesystem>

#include "models/graph/graph.hpp"

namespace dnnsweep {

/// From now on, cases with this digest can be built. The graph must be valid.
void add_user_graph(std::int64_t digest, Graph graph, const std::filesystem::path& file);

/// Empty if no graph with this digest was added.
std::filesystem::path file_of_user_graph(std::int64_t digest);

}  // namespace dnnsweep
