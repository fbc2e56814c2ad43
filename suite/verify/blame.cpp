#include "suite/verify/blame.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace dnnsweep::verify {

std::string blame(const Graph& graph, const Fault& fault, const std::set<std::string_view>& trusted) {
  auto first = graph.nodes.begin();
  if (fault.stage == Fault::Stage::output) {
    first = std::ranges::find(graph.nodes, fault.tensor, &Node::output);
    return fmt::format("{} (forward)", op_name(first->op));
  }
  if (fault.stage == Fault::Stage::gradient)
    first = std::ranges::find_if(graph.nodes, [&](const Node& node) {
      return std::ranges::count(operands(node.op), fault.tensor) != 0;
    });
  std::vector<std::string_view> suspects;
  for (auto node = first; node != graph.nodes.end(); ++node) {
    const std::string_view op = op_name(node->op);
    if (!trusted.contains(op) && std::ranges::count(suspects, op) == 0) suspects.push_back(op);
    // The next node with a parameter of its own had the right gradient, so those after it are right.
    const auto is_parameter = [&](TensorId id) { return graph[id].role == Role::parameter; };
    if (fault.stage == Fault::Stage::gradient && node != first &&
        std::ranges::any_of(operands(node->op), is_parameter))
      break;
  }
  if (suspects.empty() && fault.stage == Fault::Stage::other) return blame(graph, fault);
  if (suspects.empty()) suspects.push_back(op_name(first->op));
  return fmt::format("{}{}", fmt::join(suspects, " or "),
                     fault.stage == Fault::Stage::gradient ? " (backward)" : "");
}

}  // namespace dnnsweep::verify
