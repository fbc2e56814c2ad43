#include "models/graph/work.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "models/graph/batch.hpp"
#include "models/graph/expert_choice.hpp"
#include "models/graph/quantisation.hpp"

namespace dnnsweep {
namespace {

constexpr std::int64_t fp32_bytes = 4;

std::int64_t bytes_of(const Graph& graph, TensorId id) {
  const bool indices = graph[id].role == Role::indices;
  return product({graph[id].size(), indices ? 4 : element_bytes(graph.floats())});
}

std::int64_t stored_bytes(const Graph& graph, TensorId id, bool quantised) {
  return quantised ? quantised_bytes(graph[id], graph.settings.precision) : bytes_of(graph, id);
}

std::int64_t multiply_adds(const Graph& graph, const Op& op) {
  return std::visit(
      [&](const auto& each) -> std::int64_t {
        if constexpr (requires { each.multiply_adds(graph.tensors); })
          return each.multiply_adds(graph.tensors);
        return 0;
      },
      op);
}

bool quantises_weight(const Graph& graph, const Op& op, TensorId id) {
  const auto matmuls = quantised_matmuls(op, graph.tensors, graph.settings.precision);
  return std::ranges::count(matmuls, id, &MatmulOperands::weight) != 0;
}

/// Outside training, an expert without a token is not read.
std::int64_t bytes_not_read(const Graph& graph, const Op& op) {
  const auto* experts = std::get_if<Experts>(&op);
  if (!experts || graph.settings.training()) return 0;
  const bool quantised = is_quantised(graph.settings.precision);
  const std::int64_t count = experts->count(graph.tensors),
                     all = sum({stored_bytes(graph, experts->gate_and_up, quantised),
                                stored_bytes(graph, experts->down, quantised)});
  return all / count * (count - experts_in_use(graph, *experts));
}

std::int64_t bytes_read(const Graph& graph, const Op& op) {
  return std::visit(
      [&](const auto& each) -> std::int64_t {
        if constexpr (requires { each.reads(graph.tensors); }) {
          return product({each.reads(graph.tensors), element_bytes(graph.floats())});
        }
        std::int64_t bytes = 0;
        for (const TensorId id : operands(op)) {
          bytes = sum({bytes, stored_bytes(graph, id, quantises_weight(graph, op, id))});
        }
        return bytes - bytes_not_read(graph, op);
      },
      op);
}

std::int64_t cache_bytes_written(const Graph& graph, const Op& op) {
  const auto* attention = std::get_if<GroupedAttention>(&op);
  return attention ? product({attention->cache_size(graph.tensors), element_bytes(graph.floats())}) : 0;
}

std::int64_t parameter_count(const Graph& graph) {
  std::int64_t count = 0;
  for (const Tensor& tensor : graph.tensors) {
    if (tensor.role == Role::parameter) count = sum({count, tensor.size()});
  }
  return count;
}

/// A tied table counts twice: quantised as a weight, and unquantised for the lookup.
std::int64_t quantised_parameter_bytes(const Graph& graph) {
  std::map<std::pair<TensorId, bool>, std::int64_t> stored;  // by parameter, and whether it is quantised
  for (const Node& node : graph.nodes) {
    for (const TensorId id : operands(node.op)) {
      if (graph[id].role != Role::parameter) continue;
      const bool quantised = quantises_weight(graph, node.op, id);
      stored[{id, quantised}] = stored_bytes(graph, id, quantised);
    }
  }
  std::int64_t total = 0;
  for (const auto& [key, bytes] : stored) total = sum({total, bytes});
  return total;
}

std::int64_t parameter_bytes(const Graph& graph, std::int64_t params) {
  const Settings& settings = graph.settings;
  if (settings.training()) return product({params, fp32_bytes * (1 + state_count(settings.optimizer))});
  if (is_quantised(settings.precision)) return quantised_parameter_bytes(graph);
  return product({params, element_bytes(graph.floats())});
}

std::int64_t least_memory_bytes(const Graph& graph, std::int64_t params) {
  const Settings& settings = graph.settings;
  std::int64_t held = parameter_bytes(graph, params);
  std::vector<bool> counted(graph.tensors.size());
  const auto hold = [&](TensorId id) {
    if (!counted[static_cast<std::size_t>(id)]) held = sum({held, bytes_of(graph, id)});
    counted[static_cast<std::size_t>(id)] = true;
  };
  std::int64_t largest = 0;
  for (const Node& node : graph.nodes) {
    const std::vector<TensorId> read = operands(node.op);
    for (const TensorId id : read) {
      if (graph[id].role == Role::input || graph[id].role == Role::indices) hold(id);
    }
    // Training keeps the input of each matmul or convolution for its weight gradient.
    if (settings.training() && multiply_adds(graph, node.op) > 0) hold(read.front());
    if (const auto* cached = std::get_if<CachedAttention>(&node.op)) {
      held = sum({held, product({cached->multiply_adds(graph.tensors), element_bytes(graph.floats())})});
    }
    held = sum({held, cache_bytes_written(graph, node.op)});
    largest = std::max(largest, bytes_of(graph, node.output));
  }
  return settings.training() ? std::max(held, largest) : sum({held, largest});
}

}  // namespace

Cost forward_cost(const Graph& graph, const Node& node) {
  if (!graph.in_step(node)) return {};
  return {
      product({2, multiply_adds(graph, node.op)}),
      sum({bytes_read(graph, node.op), bytes_of(graph, node.output), cache_bytes_written(graph, node.op)})};
}

Cost backward_cost(const Graph& graph, const Node& node) {
  if (!graph.settings.training()) return {};
  // It reads what the forward pass read and the output's gradient, and writes a gradient for each operand.
  Cost cost = forward_cost(graph, node);
  const std::vector<TensorId> read = operands(node.op);
  for (const TensorId id : read) {
    if (graph.takes_gradient(id)) cost.bytes = sum({cost.bytes, bytes_of(graph, id)});
  }
  if (graph.takes_gradient(read.front())) cost.flops = product({2, cost.flops});
  return cost;
}

Cost update_cost(const Graph& graph) {
  const Settings& settings = graph.settings;
  if (!settings.training()) return {};
  const int element = element_bytes(graph.floats());
  const std::int64_t read_and_written = 2 * fp32_bytes * (1 + state_count(settings.optimizer));
  const std::int64_t working_copy = element < fp32_bytes ? element : 0;
  return {0, product({parameter_count(graph), element + read_and_written + working_copy})};
}

std::int64_t least_memory_bytes(const Graph& share) {
  return least_memory_bytes(share, parameter_count(share));
}

std::vector<const Node*> quantised_layers(const Graph& graph) {
  std::vector<const Node*> layers;
  std::set<TensorId> weights;
  for (const Node& node : graph.nodes) {
    for (const MatmulOperands& matmul : quantised_matmuls(node.op, graph.tensors, graph.settings.precision)) {
      if (graph.in_step(node) && weights.insert(matmul.weight).second) layers.push_back(&node);
    }
  }
  return layers;
}

Work count_work(const Graph& graph) {
  Work work{.params = parameter_count(graph), .step_bytes = update_cost(graph).bytes};
  for (const Node& node : graph.nodes) {
    for (const Cost& cost : {forward_cost(graph, node), backward_cost(graph, node)}) {
      work.step_flops = sum({work.step_flops, cost.flops});
      work.step_bytes = sum({work.step_bytes, cost.bytes});
    }
    const auto* embedding = std::get_if<Embedding>(&node.op);
    if (embedding && !node.prefill && work.tokens == 0) work.tokens = graph[embedding->tokens].size();
  }
  work.least_memory_bytes = graph.settings.data_parallel() ? least_memory_bytes(rank_share(graph, 0))
                                                           : least_memory_bytes(graph, work.params);
  work.feed_bytes = feed_bytes(graph);
  work.quantised_layers = std::ssize(quantised_layers(graph));
  return work;
}

}  // namespace dnnsweep
