#include "backends/lowering/fold.hpp"

#include <cmath>
#include <map>

#include "models/graph/seeded.hpp"

namespace dnnsweep {
namespace {

// The statistics that inference uses. With a mean of 0, a norm's shift is the folded bias as it stands.
constexpr double inference_variance = 1;

std::vector<float> values_of(const Graph& graph, TensorId id) {
  std::vector<float> values(graph[id].size());
  fill_values(graph[id], graph.settings.seed, 0, values);
  return values;
}

}  // namespace

std::vector<Affine> inference_affine(const Graph& graph, const BatchNorm& norm) {
  const auto scales = values_of(graph, norm.scale);
  const auto shifts = values_of(graph, norm.shift);
  std::vector<Affine> affine;
  affine.reserve(scales.size());
  for (std::size_t c = 0; c < scales.size(); ++c) {
    affine.push_back(
        {static_cast<float>(scales[c] / std::sqrt(inference_variance + norm.epsilon)), shifts[c]});
  }
  return affine;
}

FoldedGraph fold_batch_norms(Graph graph) {
  std::map<TensorId, int> uses;
  for (const Node& node : graph.nodes) {
    for (const TensorId id : operands(node.op)) ++uses[id];
  }

  std::vector<std::optional<std::int64_t>> origins;  // absent for a conv that has moved
  std::map<TensorId, std::int64_t> plain_convs;      // by output
  for (Node& node : graph.nodes) {
    origins.emplace_back(std::ssize(origins));
    if (graph.settings.training()) continue;
    if (const auto* conv = std::get_if<Conv>(&node.op)) {
      const bool plain = !conv->bias && !conv->residual && conv->activation == Activation::none;
      if (plain && uses[node.output] == 1 && uses[conv->weight] == 1)
        plain_convs[node.output] = *origins.back();
    }
    const auto* norm = std::get_if<BatchNorm>(&node.op);
    if (!norm || norm->inputs.size() != 1 || !plain_convs.contains(norm->inputs[0])) continue;

    const std::int64_t origin = plain_convs[norm->inputs[0]];
    Conv conv = std::get<Conv>(graph.nodes[origin].op);
    for (const Affine& channel : inference_affine(graph, *norm)) {
      graph.tensors[conv.weight].fill.row_scales.push_back(channel.factor);
    }
    conv.bias = norm->shift;
    conv.residual = norm->residual;
    conv.activation = norm->activation;
    node.op = conv;
    origins.back() = origin;
    origins[origin].reset();
  }

  std::vector<Node> nodes = std::exchange(graph.nodes, {});
  FoldedGraph folded{std::move(graph), {}};
  for (std::size_t i = 0; i < origins.size(); ++i) {
    if (!origins[i]) continue;
    folded.graph.nodes.push_back(std::move(nodes[i]));
    folded.origins.push_back(*origins[i]);
  }
  return folded;
}

}  // namespace dnnsweep
