#include "suite/measure/operations.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "models/graph/work.hpp"
#include "suite/io/add_once.hpp"
#include "suite/io/words.hpp"
#include "suite/workers/worker_text.hpp"

namespace dnnsweep {
namespace {

constexpr std::size_t max_names = 100;       // for one operation
constexpr std::size_t max_calls_listed = 4;  // of one name in one operation

using Calls = std::vector<const KernelTime*>;

/// The layers of a recurrent stack are alike, so only the first is listed.
std::string shapes_of(const Graph& graph, const Node& node) {
  const auto spell = [&](TensorId id) { return fmt::to_string(fmt::join(graph[id].shape, "x")); };
  std::vector<TensorId> read = operands(node.op);
  if (const auto* stack = std::get_if<Recurrent>(&node.op))
    read = {stack->input, stack->input_weights[0], stack->state_weights[0]};
  std::vector<std::string> shapes(read.size());
  std::ranges::transform(read, shapes.begin(), spell);
  return fmt::format("{} -> {}", fmt::join(shapes, ", "), spell(node.output));
}

void add_name(std::vector<std::string_view>& names, std::string_view name) {
  if (names.size() < max_names) add_once(names, name);
}

/// A kernel's operation before any time is added. The graph cannot count a reorder's bytes.
Operation blank_operation(const Graph& graph, const KernelTime& kernel) {
  Operation operation{.direction = kernel.direction};
  Cost cost;
  if (kernel.direction == Direction::update) {
    cost = update_cost(graph);
  } else if (graph.source) {
    operation.op = kernel.kernel;  // it has no nodes, and each kernel is one of PyTorch's ops
  } else if (kernel.node) {
    if (*kernel.node < 0 || *kernel.node >= std::ssize(graph.nodes)) {
      throw CaseError(Status::failed, fmt::format("the backend's profile names node {}, but the graph has {}",
                                                  *kernel.node, counted(graph.nodes.size(), "node")));
    }
    const Node& node = graph.nodes[*kernel.node];
    operation.node = graph[node.output].name;
    operation.op = op_name(node.op);
    operation.shapes = shapes_of(graph, node);
    if (kernel.direction == Direction::forward) cost = forward_cost(graph, node);
    if (kernel.direction == Direction::backward) cost = backward_cost(graph, node);
  }
  if (cost.flops > 0) operation.flops = cost.flops;
  if (cost.bytes > 0) operation.bytes = cost.bytes;
  return operation;
}

/// Kernels with the same key are summed. Those that belong to no node are keyed by name.
std::tuple<Direction, std::optional<std::int64_t>, std::string> grouping_key(const KernelTime& kernel) {
  if (kernel.direction == Direction::update) return {kernel.direction, std::nullopt, ""};
  return {kernel.direction, kernel.node, kernel.node ? "" : kernel.kernel};
}

/// Each call has a part of its own, as a layer's two gradients may use the same kernel. The calls of a name
/// that has many, such as one for each parameter, are summed.
std::vector<KernelPart> parts_of(const Calls& calls) {
  std::map<std::string_view, std::size_t> counts;
  for (const KernelTime* call : calls) ++counts[call->kernel];
  std::vector<KernelPart> parts;
  std::map<std::string_view, std::size_t> last_parts;  // by name
  for (const KernelTime* call : calls) {
    const std::size_t count = counts[call->kernel];
    const bool is_summed = count > max_calls_listed;
    if (!is_summed || !last_parts.contains(call->kernel)) {
      std::string name = is_summed ? fmt::format("{} ({} calls)", call->kernel, count) : call->kernel;
      std::ranges::replace(name, ';', ',');
      if (parts.size() <= max_names) parts.push_back({parts.size() < max_names ? name : "other kernels"});
      last_parts[call->kernel] = parts.size() - 1;
    }
    parts[last_parts[call->kernel]].time_ms += 1000 * call->seconds;
  }
  return parts;
}

Operation operation_of(const Graph& graph, const Calls& calls) {
  Operation operation = blank_operation(graph, *calls.front());
  std::vector<std::string_view> kernel_names, commands;
  for (const KernelTime* call : calls) {
    operation.time_ms += 1000 * call->seconds;
    if (call->direction == Direction::reorder && call->bytes)
      operation.bytes = operation.bytes.value_or(0) + *call->bytes;
    add_name(kernel_names, call->kernel);
    for (const std::string& command : call->benchdnn) add_name(commands, command);
  }
  operation.kernel = cleaned(fmt::to_string(fmt::join(kernel_names, " + ")));
  operation.benchdnn = fmt::to_string(fmt::join(commands, " ; "));
  operation.parts = parts_of(calls);
  return operation;
}

}  // namespace

std::vector<Operation> sum_by_operation(const Graph& graph, std::span<const KernelTime> kernels) {
  std::vector<Calls> groups;
  std::map<decltype(grouping_key({})), std::size_t> places;
  for (const KernelTime& kernel : kernels) {
    const auto [place, is_new] = places.try_emplace(grouping_key(kernel), groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(&kernel);
  }
  std::vector<Operation> operations;
  operations.reserve(groups.size());
  for (const Calls& calls : groups) operations.push_back(operation_of(graph, calls));
  std::ranges::stable_partition(operations,
                                [](const Operation& each) { return each.direction != Direction::update; });
  return operations;
}

}  // namespace dnnsweep
