// Turns a graph into a program: forward through the nodes, then backward in training.
#pragma once

#include <span>

#include "backends/lowering/program.hpp"
#include "backends/lowering/quantise.hpp"
#include "models/graph/batch.hpp"

namespace dnnsweep {

/// Emits an op's backward steps, and holds what they need of the forward ones. Not called outside training.
using Backward = std::function<void()>;

/// How a case in a quantised precision is lowered. The backend gives the graph itself the float precision in
/// which all else is computed: bf16, or fp32 on a device without it.
struct Quantisation {
  Precision precision = Precision::int8;
  InputScales input_scales = {};
  /// Asks for the program that finds those scales: one unquantised forward pass. All of it is in setup, so
  /// that the plan reuses each weight's memory for later ones.
  bool calibrating = false;
};

/// A native backend derives from this. It chooses the layouts; this class knows only sizes and order.
class Lowering {
 public:
  /// Folds batch norms for inference. With `inspect`, every remaining node's output is kept; ops must then
  /// not overwrite one.
  Lowering(Graph graph, bool inspect, std::optional<Quantisation> quantisation = {});
  virtual ~Lowering() = default;

  const Graph& graph() const { return graph_; }
  const Settings& settings() const { return graph_.settings; }
  bool inspecting() const { return inspect_; }
  Program& program() { return program_; }
  const Program& program() const { return program_; }

  /// The precision in which an op is to be quantised, if it is.
  std::optional<Precision> quantises(const Op& op) const;
  float input_scale(TensorId input) const { return quantisation_->input_scales.at(input); }
  /// Whether any op quantises a tensor as its input.
  bool is_read_quantised(TensorId id) const { return state(id).quantised_uses > 0; }
  /// Whether every op that reads a tensor quantises it as its input, so that its producer may write 8 bits.
  bool only_read_quantised(TensorId id) const;
  /// Where an op writes the largest magnitude of this weight's input, as one fp32 value, if that input exists
  /// only inside the op. Null unless the program calibrates.
  Buffer inner_largest_magnitude(TensorId weight) const;
  /// The result of a calibrating program, after its setup. `read` copies one fp32 value to the host.
  InputScales calibrated_scales(const std::function<float(Buffer)>& read) const;

  /// How many operands of nodes are this tensor.
  int use_count(TensorId id) const { return state(id).use_count; }
  /// The node that computes a tensor, or null.
  const Node* producer(TensorId id) const { return state(id).producer; }
  /// The node that reads a tensor, or null unless it is read exactly once.
  const Node* only_reader(TensorId id) const { return use_count(id) == 1 ? state(id).last_reader : nullptr; }
  /// Whether the node being lowered may write over this operand, if it has no more need of it itself.
  bool may_overwrite(TensorId id) const;
  /// A buffer for a tensor's elements in the case's precision; in 4 bytes each for indices.
  Buffer allocate_like(TensorId id);

  /// The buffer of an activation or of seeded data, made when it is first asked for.
  Buffer value(TensorId id);
  /// Whether a node computes this tensor: the output of a conv that was folded does not exist.
  bool has_value(TensorId id) const { return static_cast<bool>(state(id).value); }
  /// Stores a node's output in an existing buffer.
  void set_value(TensorId id, Buffer buffer) { state(id).value = buffer; }
  /// The fp32 outputs of the loss nodes, which the host may read after a pass.
  const std::vector<Buffer>& losses() const { return losses_; }

  /// What the loss ops multiply their gradients by, and the update divides by, so that small fp16 gradients
  /// survive.
  float loss_scale() const { return static_cast<float>(graph_.loss_scale); }

  /// A tensor's complete gradient. The calling op owns it, and may overwrite it or pass it on.
  Buffer gradient(TensorId id);
  /// The same as one or two terms, for an op that can add them as it reads.
  std::vector<Buffer> gradient_terms(TensorId id) const { return state(id).terms; }
  /// A term of the gradient so far, or null. An op that can accumulate adds to it instead of calling
  /// add_gradient.
  Buffer partial_gradient(TensorId id) const;
  /// Takes ownership of a term of a tensor's gradient. The caller must emit no more steps that use it.
  void add_gradient(TensorId id, Buffer term);

  /// Emits a step of the node and direction being lowered.
  void emit(std::string kernel, std::vector<Buffer> uses, std::function<void()> run);
  /// The same for a change of layout or type that moves `bytes`.
  void emit_reorder(std::string kernel, std::int64_t bytes, std::vector<Buffer> uses,
                    std::function<void()> run);
  /// Emits a step of any phase but `compute`.
  void emit_in(Phase phase, std::string kernel, std::vector<Buffer> uses, std::function<void()> run);
  /// Emits a step that belongs to no node.
  void emit_shared(Phase phase, Direction direction, std::string kernel, std::vector<Buffer> uses,
                   std::function<void()> run);
  /// Calls `emit_steps` for work that the backward pass does not need, such as a weight's gradient. Such
  /// steps of one node are a job for a side stream.
  void emit_job(const std::function<void()>& emit_steps);
  /// The phase that emit() uses now.
  Phase phase() const { return phase_; }

 protected:
  /// Emits the whole program. The derived class calls it once it is constructed.
  void lower_graph();
  /// For a tensor that is stored with padding: the elements that allocate_like() makes room for.
  void set_stored_size(TensorId id, std::int64_t size) { state(id).stored_size = size; }

  /// Emits a node's forward steps.
  virtual Backward lower_node(const Node& node) = 0;
  /// Emits the setup step that fills an input or indices.
  virtual void emit_seeding(TensorId id, Buffer buffer) = 0;
  /// Emits total += term, for two terms of the gradient of `id`.
  virtual void emit_sum(TensorId id, Buffer total, Buffer term) = 0;
  /// Emits the step that computes one loss's part of the checksum.
  virtual void emit_checksum(Phase phase, TensorId logits, LogitIndices indices) = 0;
  /// Emits the first steps, which copy these tensors from the host and store them in their values.
  virtual void emit_feed(std::span<const TensorId> /*tensors*/) {}
  /// Emits the setup step that writes the largest magnitude of a tensor's elements, as one fp32 value.
  virtual void emit_largest_magnitude(TensorId id, Buffer result) = 0;
  /// Called after a node's backward steps with the parameters that no later step reads. Their gradients are
  /// complete, so they may be updated now.
  virtual void parameters_done(std::span<const TensorId> /*parameters*/) {}
  /// Called after the last backward step.
  virtual void backward_done() {}

 private:
  struct TensorState {
    Buffer value;
    std::vector<Buffer> terms;
    std::optional<std::int64_t> stored_size;
    const Node *producer = nullptr, *last_reader = nullptr;
    int use_count = 0;
    int quantised_uses = 0;
    int uses_ahead = 0;  // by the node being lowered and later ones
    bool read_late =
        false;  // after the forward pass: by its own node's backward steps, or by an untimed loss
  };
  TensorState& state(TensorId id) { return tensors_.at(static_cast<std::size_t>(id)); }
  const TensorState& state(TensorId id) const { return tensors_.at(static_cast<std::size_t>(id)); }
  void lower_calibration();
  void walk_backward(const std::vector<Backward>& backwards);

  Graph graph_;
  std::vector<std::int64_t> origins_;  // each node's index before folding
  bool inspect_;
  std::optional<Quantisation> quantisation_;
  std::map<TensorId, Buffer> largest_magnitudes_;
  Program program_;
  std::vector<TensorState> tensors_;
  std::vector<Buffer> losses_;

  // The node, direction and phase being lowered.
  std::optional<std::int64_t> node_;
  Direction direction_ = Direction::forward;
  Phase phase_ = Phase::compute;
};

}  // namespace dnnsweep
