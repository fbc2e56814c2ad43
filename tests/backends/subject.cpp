#include "tests/backends/subject.hpp"

#include <algorithm>
#include <cstdlib>

#include "tests/support/command.hpp"

namespace dnnsweep::testing {
namespace {

bool may_be_folded(const Graph& graph, const Node& conv) {
  if (graph.settings.training() || !std::holds_alternative<Conv>(conv.op)) return false;
  return std::ranges::all_of(graph.nodes, [&](const Node& node) {
    const auto* norm = std::get_if<BatchNorm>(&node.op);
    return (norm && norm->inputs.size() == 1 && norm->inputs[0] == conv.output) ||
           std::ranges::count(operands(node.op), conv.output) == 0;
  });
}

std::map<TensorId, Values> read_outputs(Subject& subject, const Graph& graph) {
  std::map<TensorId, Values> outputs;
  for (const Node& node : graph.nodes) {
    if (node.prefill || as_loss(node.op) || may_be_folded(graph, node)) continue;
    outputs[node.output] = subject.read(node.output, Part::value);
  }
  return outputs;
}

std::map<TensorId, Values> read_parameters(Subject& subject, const Graph& graph, Part part) {
  std::map<TensorId, Values> parameters;
  for (const TensorId id : graph.parameters()) parameters[id] = subject.read(id, part);
  return parameters;
}

/// Between them, the two sets have every variant that a card cannot refuse.
const char* cudnn_variants(const std::string& name) {
  if (name.ends_with("_padded")) return "padded_cells,padded_dense,padded_channels,second_stream";
  if (name.ends_with("_rearranged"))
    return "packed_sequences,space_to_depth,split_batch_norm,max_pool_indices";
  return "none";
}

double step(Worker& worker) {
  worker.run(1);
  return worker.loss().value;
}

void take_gradient_norm(Worker& worker, Fingerprint& fingerprint) {
  const Reading norm = worker.gradient_norm();
  fingerprint.gradient_norm = norm.value;
  fingerprint.checksum = norm.checksum;
}

void take_inference_loss(Worker& worker, Fingerprint& fingerprint) {
  worker.loss();  // the second reply shows what this one leaves behind
  const Reading loss = worker.loss();
  fingerprint.loss = loss.value;
  fingerprint.checksum = loss.checksum;
}

}  // namespace

std::filesystem::path Subject::program() const {
  const bool mock = name_.starts_with("mock");
  const char* chosen = std::getenv("DNNSWEEP_TEST_BIN");
  const auto folder = chosen ? std::filesystem::absolute(chosen) : build_dir() / (mock ? "tests/bin" : "bin");
  return folder / (mock ? "cudnn-mock" : "dnnsweep-backend-" + name_.substr(0, name_.find('_')));
}

std::string Subject::unavailable() {
  if (!built()) return program().string() + " is not built";
  return worker().description().unavailable;
}

Worker& Subject::worker() {
  if (worker_) return *worker_;
  const bool avx2 = name_ == "onednn_avx2";
  if (avx2) setenv("ONEDNN_MAX_CPU_ISA", "AVX2", 1);
  setenv("DNNSWEEP_CUDNN_VARIANTS", cudnn_variants(name_), 1);
  Placement placement{.threads = avx2 ? 3 : 2};  // three threads split the work unevenly
  if (name_ == "onednn_serial") placement.threads = 1;
  worker_ = std::make_unique<Worker>(BackendProgram{name_, program()}, placement, Seconds(300));
  if (avx2) unsetenv("ONEDNN_MAX_CPU_ISA");
  return *worker_;
}

Values Subject::read(TensorId id, Part part) {
  const std::vector<float> values = worker().read(id, part);
  return {values.begin(), values.end()};
}

Observation observe(Subject& subject, const Graph& graph) {
  Worker& worker = subject.worker();
  const bool training = graph.settings.training();
  Observation seen;

  worker.load(graph, {.inspect = true});
  if (training) {
    worker.gradient_norm();  // the second pass shows what this one leaves behind
    take_gradient_norm(worker, seen.fingerprint);
    seen.outputs = read_outputs(subject, graph);
    seen.gradients = read_parameters(subject, graph, Part::gradient);
    seen.fingerprint.loss = step(worker);
    seen.updated = read_parameters(subject, graph, Part::value);
  } else {
    worker.run(1);
    seen.outputs = read_outputs(subject, graph);
    take_inference_loss(worker, seen.fingerprint);
  }
  seen.fingerprint.second_loss = step(worker);

  worker.load(graph);
  if (training) {
    take_gradient_norm(worker, seen.uninspected);
    seen.uninspected.loss = step(worker);
  } else {
    worker.run(1);
    take_inference_loss(worker, seen.uninspected);
  }
  seen.uninspected.second_loss = step(worker);
  return seen;
}

}  // namespace dnnsweep::testing
