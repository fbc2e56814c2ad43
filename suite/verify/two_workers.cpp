#include "suite/verify/two_workers.hpp"

#include <ranges>

#include "models/graph/work.hpp"
#include "suite/results/tolerances.hpp"
#include "suite/verify/observation.hpp"

namespace dnnsweep::verify {
namespace {

/// A ReLU or a maximum that rounds the other way changes a gradient by far more than rounding does.
constexpr double gradient_tolerance = 0.1;

std::vector<TensorId> compared_gradients(const Graph& graph) {
  return graph.settings.training() && graph.settings.precision == Precision::fp32 ? graph.parameters()
                                                                                  : std::vector<TensorId>();
}

/// Gives the gradient norm in training.
double run_inspected(Worker& worker, const Graph& graph, LoadOptions options) {
  options.inspect = true;
  worker.load(graph, options);
  if (graph.settings.training()) return worker.gradient_norm().value;
  worker.run(1);
  return 0;
}

}  // namespace

std::int64_t values_to_read(const Graph& graph) {
  std::int64_t count = 0;
  for (const Node& node : graph.nodes) count = sum({count, graph[node.output].size()});
  for (const TensorId id : compared_gradients(graph)) count = sum({count, graph[id].size()});
  return count;
}

Faults compare_tensors(Worker& worker, const Graph& graph, Worker& baseline, const Graph& baseline_graph,
                       const LoadOptions& options) {
  run_inspected(worker, graph, options);
  const double gradient_norm = run_inspected(baseline, baseline_graph, options);
  const double tolerance = tolerances(graph.settings.precision).pair.checksum;
  const std::vector<const Node*> layers = quantised_layers(graph);
  const bool too_deep =
      quantises_inputs(graph.settings.precision) && std::ssize(layers) > max_verified_layers;
  Faults faults;
  for (const TensorId id : kept_outputs(graph)) {
    if (too_deep && id >= layers[max_verified_layers]->output) break;
    if (!faults.empty() || graph[id].size() > max_values_to_read) continue;
    faults.expect_output(graph, id, read_tensor(worker, id, Part::value),
                         read_tensor(baseline, id, Part::value), tolerance);
  }
  const std::vector<TensorId> parameters = compared_gradients(graph);
  for (const TensorId id : parameters | std::views::reverse) {
    if (!faults.empty() || graph[id].size() > max_values_to_read) continue;
    faults.expect_gradient(graph, id, read_tensor(worker, id, Part::gradient),
                           read_tensor(baseline, id, Part::gradient), gradient_norm, gradient_tolerance);
  }
  return faults;
}

}  // namespace dnnsweep::verify
