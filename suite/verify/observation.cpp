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

void take_gradient_norm(Worker& worker, Totals& totals) {
  const Reading norm = worker.gradient_norm();
  totals.gradient_norm = norm.value;
  totals.checksum = norm.checksum;
}

void take_inference_loss(Worker& worker, Totals& totals) {
  worker.loss();  // the second reply shows what this one leaves behind
  const Reading loss = worker.loss();
  totals.loss = loss.value;
  totals.checksum = loss.checksum;
}

void observe_tensors(Worker& worker, const Graph& graph, Observation& seen) {
  worker.load(graph, {.inspect = true});
  if (graph.settings.training()) {
    worker.gradient_norm();  // the second pass shows what this one leaves behind
    take_gradient_norm(worker, seen.totals);
    seen.outputs = read_all(worker, graph, kept_outputs(graph), Part::value);
    seen.gradients = read_all(worker, graph, graph.parameters(), Part::gradient);
    seen.totals.loss = step(worker);
    seen.updated = read_all(worker, graph, graph.parameters(), Part::value);
  } else {
    worker.run(1);
    seen.outputs = read_all(worker, graph, kept_outputs(graph), Part::value);
    take_inference_loss(worker, seen.totals);
  }
  seen.totals.second_loss = step(worker);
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
  Observation seen;
  if (inspect) observe_tensors(worker, graph, seen);
  worker.load(graph);
  if (graph.settings.training()) {
    take_gradient_norm(worker, seen.uninspected);
    seen.uninspected.loss = step(worker);
  } else {
    worker.run(1);
    take_inference_loss(worker, seen.uninspected);
  }
  seen.uninspected.second_loss = step(worker);
  if (!inspect) seen.totals = seen.uninspected;
  return seen;
}

}  // namespace dnnsweep::verify
