#include "suite/verify/reference.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "models/graph/seeded.hpp"
#include "suite/verify/reference_ops.hpp"

namespace dnnsweep::verify {

Values seeded_values(const Graph& graph, TensorId id) {
  const Tensor& tensor = graph[id];
  if (tensor.role == Role::indices) {
    std::vector<std::int32_t> indices(tensor.size());
    fill_indices(tensor, graph.settings.seed, 0, indices);
    return {indices.begin(), indices.end()};
  }
  std::vector<float> values(tensor.size());
  fill_values(tensor, graph.settings.seed, 0, values);
  return {values.begin(), values.end()};
}

Values ReferenceOps::finish(Values y, std::optional<TensorId> residual, Activation activation) const {
  if (residual) std::ranges::transform(y, values.at(*residual), y.begin(), std::plus());
  if (activation == Activation::none) return y;
  const double cap = activation == Activation::relu6 ? 6 : INFINITY;
  for (double& value : y) {
    if (value != 0) margin = std::min({margin, std::abs(value), std::abs(value - cap)});
    value = std::clamp(value, 0.0, cap);
  }
  return y;
}

Reference::Reference(Graph graph) : graph_(std::move(graph)) {
  for (int index = 0; index < std::ssize(graph_.tensors); ++index) {
    const TensorId id{index};
    if (graph_[id].role != Role::activation) values_[id] = seeded_values(graph_, id);
  }
  forward(0);
}

void Reference::forward(std::size_t first_node) {
  for (std::size_t index = first_node; index < graph_.nodes.size(); ++index) {
    const Node& node = graph_.nodes[index];
    ReferenceOps ops{graph_, values_, graph_[node.output].shape, margin_};
    values_[node.output] = std::visit([&](const auto& op) { return ops.compute(op); }, node.op);
  }
}

double Reference::loss() const {
  double total = 0;
  for (const Node& node : graph_.nodes) {
    if (as_loss(node.op)) total += values_.at(node.output).front();
  }
  return total;
}

void Reference::replace(const std::map<TensorId, Values>& parameters) {
  for (const auto& [id, values] : parameters) values_.at(id) = values;
  const auto first_reader = std::ranges::find_if(graph_.nodes, [&](const Node& node) {
    return std::ranges::any_of(operands(node.op), [&](TensorId id) { return parameters.contains(id); });
  });
  forward(first_reader - graph_.nodes.begin());
}

double Reference::slope(TensorId parameter, const Values& direction) const {
  constexpr double step = 3e-8;  // too short to cross a margin that fp32 can resolve
  Reference moved = *this;
  const auto loss_at = [&](double distance) {
    Values values = values_.at(parameter);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] += distance * direction[i];
    moved.replace({{parameter, values}});
    return moved.loss();
  };
  return (loss_at(step) - loss_at(-step)) / (2 * step);
}

}  // namespace dnnsweep::verify
