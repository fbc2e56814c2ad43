#include "backends/lowering/lowering.hpp"

#include "backends/lowering/fold.hpp"

namespace dnnsweep {
namespace {

void require_quantisable(const Graph& graph, Precision precision) {
  const std::string name(name_of(precision));
  if (graph.settings.training()) throw CaseError(Status::unsupported, name + " is not defined for training");
  for (const Node& node : graph.nodes) {
    if (const std::string what(traits_of(node.op).refused_if_quantised); !what.empty())
      throw CaseError(Status::unsupported, name + " is not defined for " + what);
  }
}

}  // namespace

Lowering::Lowering(Graph graph, bool inspect, std::optional<Quantisation> quantisation)
    : inspect_(inspect), quantisation_(std::move(quantisation)), tensors_(graph.tensors.size()) {
  if (quantisation_) require_quantisable(graph, quantisation_->precision);
  FoldedGraph folded = fold_batch_norms(std::move(graph));
  graph_ = std::move(folded.graph);
  origins_ = std::move(folded.origins);

  for (const Node& node : graph_.nodes) {
    state(node.output).producer = &node;
    for (const TensorId id : operands(node.op)) {
      state(id).uses_ahead = ++state(id).use_count;
      state(id).last_reader = &node;
    }
    const OpTraits traits = traits_of(node.op);
    if (quantises(node.op) && quantises_inputs(quantisation_->precision) &&
        !traits.also_reads_input_unquantised)
      ++state(operands(node.op).front()).quantised_uses;
    if (settings().training()) state(node.output).read_late = traits.backward_reads_output;
    if (const Loss* loss = as_loss(node.op)) {
      if (!settings().training()) state(loss->input).read_late = true;
      set_value(node.output, losses_.emplace_back(program_.allocate(sizeof(float))));
      program_.keep(losses_.back());
    }
  }
}

std::optional<Precision> Lowering::quantises(const Op& op) const {
  if (!quantisation_ || quantisation_->calibrating) return {};
  if (quantised_matmuls(op, graph_.tensors, quantisation_->precision).empty()) return {};
  return quantisation_->precision;
}

bool Lowering::only_read_quantised(TensorId id) const {
  return !inspect_ && use_count(id) > 0 && state(id).quantised_uses == use_count(id);
}

InputScales Lowering::calibrated_scales(const std::function<float(Buffer)>& read) const {
  InputScales scales;
  for (const auto& [id, largest] : largest_magnitudes_)
    scales[id] = power_of_two_scale(quantisation_->precision, read(largest));
  return scales;
}

Buffer Lowering::inner_largest_magnitude(TensorId weight) const {
  const auto found = largest_magnitudes_.find(weight);
  return found == largest_magnitudes_.end() ? Buffer() : found->second;
}

bool Lowering::may_overwrite(TensorId id) const {
  if (inspect_ || graph_[id].role != Role::activation || state(id).read_late) return false;
  return (settings().training() ? use_count(id) : state(id).uses_ahead) == 1;
}

Buffer Lowering::allocate_like(TensorId id) {
  const bool indices = graph_[id].role == Role::indices;
  const std::int64_t size = state(id).stored_size.value_or(graph_[id].size());
  return program_.allocate(product({size, indices ? 4 : element_bytes(settings().precision)}));
}

Buffer Lowering::value(TensorId id) {
  if (!state(id).value) {
    set_value(id, allocate_like(id));
    if (graph_[id].role != Role::activation) emit_seeding(id, state(id).value);
  }
  return state(id).value;
}

Buffer Lowering::gradient(TensorId id) {
  auto& terms = state(id).terms;
  if (terms.empty()) throw ModelError(graph_[id].name + " does not reach the loss");
  for (; terms.size() > 1; terms.pop_back()) emit_sum(id, terms.front(), terms.back());
  return terms.front();
}

Buffer Lowering::partial_gradient(TensorId id) const {
  return state(id).terms.empty() ? Buffer() : state(id).terms.front();
}

void Lowering::add_gradient(TensorId id, Buffer term) {
  if (state(id).terms.size() == 2) gradient(id);  // more terms would only hold memory
  state(id).terms.push_back(term);
}

void Lowering::emit(std::string kernel, std::vector<Buffer> uses, std::function<void()> run) {
  program_.emit({phase_, {node_, direction_, std::move(kernel)}, std::move(uses), std::move(run)});
}

void Lowering::emit_reorder(std::string kernel, std::int64_t bytes, std::vector<Buffer> uses,
                            std::function<void()> run) {
  program_.emit(
      {phase_, {node_, Direction::reorder, std::move(kernel), 0, bytes}, std::move(uses), std::move(run)});
}

void Lowering::emit_in(Phase phase, std::string kernel, std::vector<Buffer> uses, std::function<void()> run) {
  emit_shared(phase, Direction::update, std::move(kernel), std::move(uses), std::move(run));
}

void Lowering::emit_shared(Phase phase, Direction direction, std::string kernel, std::vector<Buffer> uses,
                           std::function<void()> run) {
  program_.emit({phase, {std::nullopt, direction, std::move(kernel)}, std::move(uses), std::move(run)});
}

void Lowering::emit_job(const std::function<void()>& emit_steps) {
  const std::size_t first = program_.step_count();
  emit_steps();
  for (Step& step : program_.steps_from(first)) {
    if (step.phase != Phase::setup) step.job = node_;
  }
}

void Lowering::lower_calibration() {
  phase_ = Phase::setup;
  for (const Node& node : graph_.nodes) {
    if (as_loss(node.op)) continue;
    for (const auto& [input, weight] : quantised_matmuls(node.op, graph_.tensors, quantisation_->precision)) {
      if (largest_magnitudes_.contains(input)) continue;
      const Buffer largest = largest_magnitudes_[input] = program_.allocate(sizeof(float));
      program_.keep(largest);
      if (input != weight) emit_largest_magnitude(input, largest);
    }
    lower_node(node);
    for (const TensorId id : operands(node.op)) --state(id).uses_ahead;
  }
}

void Lowering::lower_graph() {
  if (quantisation_ && quantisation_->calibrating) return lower_calibration();
  if (const auto fed = fed_tensors(graph_); !fed.empty()) emit_feed(fed);
  std::vector<Backward> backwards;
  std::int64_t logits_before = 0;
  for (const Node& node : graph_.nodes) {
    node_ = origins_[backwards.size()];
    phase_ = graph_.in_step(node) ? Phase::compute : node.prefill ? Phase::setup : Phase::loss;
    if (const Loss* loss = as_loss(node.op)) {  // before the loss, which may overwrite its logits
      emit_checksum(settings().training() ? Phase::probe : Phase::loss, loss->input,
                    logit_indices(graph_, loss->input, logits_before));
      logits_before += graph_[loss->input].size();
    }
    backwards.push_back(lower_node(node));
    for (const TensorId id : operands(node.op)) --state(id).uses_ahead;
    // The loss may be asked for twice.
    if (phase_ == Phase::loss) program_.keep(value(as_loss(node.op)->input));
    if (inspect_) program_.keep(value(node.output));
  }
  if (settings().training()) walk_backward(backwards);
}

void Lowering::walk_backward(const std::vector<Backward>& backwards) {
  direction_ = Direction::backward;
  std::vector<int> uses_done(tensors_.size());
  for (std::int64_t index = std::ssize(backwards) - 1; index >= 0; --index) {
    node_ = origins_[index];
    if (backwards[index]) backwards[index]();
    std::vector<TensorId> done;
    for (const TensorId id : operands(graph_.nodes[index].op)) {
      const bool last_use = ++uses_done[static_cast<std::size_t>(id)] == use_count(id);
      if (last_use && graph_[id].role == Role::parameter) done.push_back(id);
    }
    if (!done.empty()) parameters_done(done);
  }
  node_.reset();
  backward_done();
}

}  // namespace dnnsweep
