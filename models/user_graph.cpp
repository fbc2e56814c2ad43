#include "models/user_graph.hpp"

#include <fmt/format.h>

#include <map>

#include "models/family.hpp"
#include "models/graph/batch.hpp"

namespace dnnsweep {
namespace {

struct UserGraph {
  Graph graph;
  std::filesystem::path file;
};

std::map<std::int64_t, UserGraph> user_graphs;

/// Training and inference have the same graph. Each other mode has its own.
bool fits_mode(const Case& spec) {
  const auto found = user_graphs.find(spec[Key::digest]);
  const auto kind = [](Mode mode) { return mode == Mode::infer ? Mode::train : mode; };
  return found != user_graphs.end() && kind(found->second.graph.settings.mode) == kind(spec.settings().mode);
}

void build(Builder& builder, const Case& spec) {
  if (!user_graphs.contains(spec[Key::digest])) {
    throw ModelError(fmt::format("no graph has the digest {}; give a config that names its file with `file`",
                                 spec[Key::digest]));
  }
  const auto& [graph, file] = user_graphs.at(spec[Key::digest]);
  if (!fits_mode(spec)) {
    throw ModelError(fmt::format("the graph in {} is for the mode {}, and cannot run as {}", file.string(),
                                 name_of(graph.settings.mode), name_of(spec.settings().mode)));
  }
  builder.adopt(with_batch(graph, spec[Key::batch]));
}

}  // namespace

void add_user_graph(std::int64_t digest, Graph graph, const std::filesystem::path& file) {
  user_graphs.insert({digest, {std::move(graph), file}});
}

std::filesystem::path file_of_user_graph(std::int64_t digest) {
  return user_graphs.contains(digest) ? user_graphs.at(digest).file : "";
}

Family graph_family() {
  return {.name = "graph",
          .summary = "Your own graph of ops, from a JSON file",
          .hyperparameters = {{Key::digest, "of the file's content; set by `file: PATH`"}},
          .build = build,
          .constraints = {{Key::mode, fits_mode}},
          .decodes = true};
}

}  // namespace dnnsweep
