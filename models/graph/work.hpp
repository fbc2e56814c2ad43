// The work in a step, counted from the graph, so that it is the same for every backend.
#pragma once

#include <cstdint>
#include <vector>

#include "models/graph/graph.hpp"

namespace dnnsweep {

struct Cost {
  std::int64_t flops = 0;  // 2 for each multiply-add of a matmul or convolution
  std::int64_t bytes = 0;  // every input read once and every output written once
};

/// A node that is not in the step costs nothing; nor do the backward pass and the update outside training.
Cost forward_cost(const Graph& graph, const Node& node);
Cost backward_cost(const Graph& graph, const Node& node);
Cost update_cost(const Graph& graph);

struct Work {
  std::int64_t params = 0;
  std::int64_t step_flops = 0;
  std::int64_t step_bytes = 0;
  std::int64_t least_memory_bytes = 0;  // of one rank
  std::int64_t feed_bytes = 0;
  std::int64_t tokens = 0;  // that the step's first embedding reads
  std::int64_t quantised_layers = 0;

  double intensity() const { return static_cast<double>(step_flops) / static_cast<double>(step_bytes); }
};

/// A lower bound on any backend's memory for the result of rank_share(): weights, optimizer state, inputs,
/// and the activations that must be live at the same time.
std::int64_t least_memory_bytes(const Graph& share);

/// The first node of the step that reads each quantised weight.
std::vector<const Node*> quantised_layers(const Graph& graph);

/// Of all ranks together. Throws ModelError where a count overflows, or the batch does not divide by the
/// ranks.
Work count_work(const Graph& graph);

}  // namespace dnnsweep
