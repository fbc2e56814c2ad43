#include "suite/verify/observation.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace dnnsweep::verify {
namespace {

bool may_be_folded(const Graph& graph, const Node& conv) {
  if (graph.settings.training() || !std::holds_alternative<Conv>(conv.op)) return false;
  return std::ranges::all_of(graph.nodes, [&](const Node& node) {
    const auto* norm = std::get_if<BatchNorm>(&node.op);
    return (norm && norm->inputs.size() == 1 && norm->inputs[0] == conv.output) ||
           std::ranges::count(operands(node.op), conv.output) == 0;
  });
}

std::map<TensorId, Values> read_all(Worker& worker, const Graph& graph, const std::vector<TensorId>& ids,
                                    Part part) {
  std::map<TensorId, Values> tensors;
  for (const TensorId id : ids) {
    const Values& values = tensors[id] = read_tensor(worker, id, part);
    if (std::ssize(values) == graph[id].size()) continue;
    throw CaseError(Status::failed, fmt::format("{} was read with {} values, not {}", graph[id].name,
                                                values.size(), graph[id].size()));
  }
  return tensors;
}

double step(Worker& worker) {
  worker.run(1);
  return worker.loss().value;
}

/// Loads the model and takes two steps. If it is `inspected`, its tensors are read too.
Observation take_two_steps(Worker& worker, const Graph& graph, bool inspected) {
  worker.load(graph, {.inspect = inspected});
  Observation seen;
  const auto read = [&](const std::vector<TensorId>& ids, Part part) {
    return read_all(worker, graph, inspected ? ids : std::vector<TensorId>(), part);
  };
  if (graph.settings.training()) {
    if (inspected) worker.gradient_norm();  // the second pass shows what this one leaves behind
    const Reading norm = worker.gradient_norm();
    seen.outputs = read(kept_outputs(graph), Part::value);
    seen.gradients = read(graph.parameters(), Part::gradient);
    seen.totals = {.loss = step(worker), .gradient_norm = norm.value, .checksum = norm.checksum};
    seen.updated = read(graph.parameters(), Part::value);
  } else {
    worker.run(1);
    seen.outputs = read(kept_outputs(graph), Part::value);
    worker.loss();  // the second reply shows what this one leaves behind
    const Reading loss = worker.loss();
    seen.totals = {.loss = loss.value, .checksum = loss.checksum};
  }
  seen.totals.second_loss = step(worker);
  return seen;
}

}  // namespace

Values read_tensor(Worker& worker, TensorId id, Part part) {
  const std::vector<float> values = worker.read(id, part);
  return {values.begin(), values.end()};
}

std::vector<TensorId> kept_outputs(const Graph& graph) {
  std::vector<TensorId> outputs;
  for (const Node& node : graph.nodes) {
    if (!node.prefill && !as_loss(node.op) && !may_be_folded(graph, node)) outputs.push_back(node.output);
  }
  return outputs;
}

bool can_be_inspected(Worker& worker, const Graph& graph) {
  worker.load(graph, {.inspect = true});
  worker.run(1);
  try {
    worker.read(kept_outputs(graph).back(), Part::value);
    return true;
  } catch (const CaseError& error) {
    if (error.status != Status::unsupported) throw;
    return false;
  }
}

Observation observe(Worker& worker, const Graph& graph, bool inspect) {
  Observation seen = take_two_steps(worker, graph, inspect);
  seen.uninspected = inspect ? take_two_steps(worker, graph, false).totals : seen.totals;
  return seen;
}

}  // namespace dnnsweep::verify
