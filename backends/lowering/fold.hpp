// Folds batch norm into the convolution before it, for inference.
#pragma once

#include "models/graph/graph.hpp"

namespace dnnsweep {

/// Outside training, a conv that feeds only a batch norm takes that norm's place: its weights are scaled
/// (Fill::row_scales), and it gets the shift as its bias, and the norm's residual and activation. Other nodes
/// stay.
struct FoldedGraph {
  Graph graph;
  std::vector<std::int64_t> origins;  // for each node, its index in the graph as it was sent
};

FoldedGraph fold_batch_norms(Graph graph);

/// Inference's batch norm of one channel, as y = x * factor + offset.
struct Affine {
  float factor = 1;
  float offset = 0;
};
std::vector<Affine> inference_affine(const Graph& graph, const BatchNorm& norm);

}  // namespace dnnsweep
