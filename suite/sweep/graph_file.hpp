// A graph as a JSON file that people read and edit. It is the graph of the worker protocol.
#pragma once

#include <filesystem>

#include "models/config_json.hpp"
#include "models/graph/graph.hpp"

namespace dnnsweep {

/// One line for each tensor and each node.
std::string format_graph(const Graph& graph);

/// Reads, validates and adds a user's graph, and gives the keys of its case. Throws InputError if the file
/// cannot be read, and ModelError if it holds no valid graph.
PublishedShape load_graph_file(const std::filesystem::path& path);

/// A value of the key `digest`. With 48 bits, spreadsheets keep all its digits.
std::int64_t numeric_digest(std::string_view text);

}  // namespace dnnsweep
