#include "models/graph/work.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "models/graph/batch.hpp"
#include "models/graph/quantisation.hpp"

namespace dnnsweep {
namespace {

constexpr std::int64_t fp32_bytes = 4;

std::int64_t stored_bytes(const Graph& graph, const Tensor& tensor, bool quantised) {
  if (quantised) return quantised_bytes(tensor, graph.settings.precision);
  return product({tensor.size(), tensor.role == Role::indices ? 4 : element_bytes(graph.floats())});
}

std::int64_t bytes_of(const Graph& graph, TensorId id) { return stored_bytes(graph, graph[id], false); }

/// The counts that an op's definition gives. models/graph/op_rules.hpp describes them.
struct OpCounts {
  std::int64_t multiply_adds = 0;
  std::optional<std::int64_t> reads;
  std::int64_t cache_size = 0;
  std::int64_t loaded_cache_size = 0;
};

OpCounts counts_of(const Tensors& tensors, const Op& op) {
  OpCounts counts;
  std::visit(
      [&](const auto& each) {
        if constexpr (requires { each.multiply_adds(tensors); })
          counts.multiply_adds = each.multiply_adds(tensors);
        if constexpr (requires { each.reads(tensors); }) counts.reads = each.reads(tensors);
        if constexpr (requires { each.cache_size(tensors); }) counts.cache_size = each.cache_size(tensors);
        if constexpr (requires { each.loaded_cache_size(tensors); })
          counts.loaded_cache_size = each.loaded_cache_size(tensors);
      },
      op);
  return counts;
}

std::vector<RowsRead> rows_read(const Graph& graph, const Op& op) {
  return std::visit(
      [&](const auto& each) -> std::vector<RowsRead> {
        if constexpr (requires { each.rows_read(graph); }) return each.rows_read(graph);
        return {};
      },
      op);
}

std::int64_t float_bytes(const Graph& graph, std::int64_t count) {
  return product({count, element_bytes(graph.floats())});
}

bool quantises_weight(const Graph& graph, const Op& op, TensorId id) {
  const auto matmuls = quantised_matmuls(op, graph.tensors, graph.settings.precision);
  return std::ranges::count(matmuls, id, &MatmulOperands::weight) != 0;
}

std::int64_t operand_bytes_read(const Graph& graph, const Op& op) {
  const std::vector<RowsRead> parts = rows_read(graph, op);
  std::int64_t bytes = 0;
  for (const TensorId id : operands(op)) {
    Tensor read{.name = {}, .role = graph[id].role, .shape = graph[id].shape};
    if (const auto part = std::ranges::find(parts, id, &RowsRead::weight); part != parts.end())
      read.shape.front() = part->count;
    bytes = sum({bytes, stored_bytes(graph, read, quantises_weight(graph, op, id))});
  }
  return bytes;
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
      stored[{id, quantised}] = stored_bytes(graph, graph[id], quantised);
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
  return float_bytes(graph, params);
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
    const OpCounts counts = counts_of(graph.tensors, node.op);
    // Training keeps the input of each matmul or convolution for its weight gradient.
    if (settings.training() && counts.multiply_adds > 0) hold(read.front());
    held = sum({held, float_bytes(graph, counts.cache_size), float_bytes(graph, counts.loaded_cache_size)});
    largest = std::max(largest, bytes_of(graph, node.output));
  }
  return settings.training() ? std::max(held, largest) : sum({held, largest});
}

}  // namespace

Cost forward_cost(const Graph& graph, const Node& node) {
  if (!graph.in_step(node)) return {};
  const OpCounts counts = counts_of(graph.tensors, node.op);
  const std::int64_t read =
      counts.reads ? float_bytes(graph, *counts.reads) : operand_bytes_read(graph, node.op);
  return {product({2, counts.multiply_adds}),
          sum({read, bytes_of(graph, node.output), float_bytes(graph, counts.cache_size)})};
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
    if (work.tokens != 0 || node.prefill) continue;
    if (const Tensor& first = graph[operands(node.op).front()]; first.role == Role::indices)
      work.tokens = first.size();
  }
  work.least_memory_bytes = graph.settings.data_parallel() ? least_memory_bytes(rank_share(graph, 0))
                                                           : least_memory_bytes(graph, work.params);
  work.feed_bytes = feed_bytes(graph);
  work.quantised_layers = std::ssize(quantised_layers(graph));
  return work;
}

}  // namespace dnnsweep
