// Turns a graph into steps of oneDNN primitives and our own loops. Activations are row-major, and images
// NHWC, from the first op to the last.
#pragma once

#include <any>
#include <map>
#include <typeindex>

#include "backends/lowering/lowering.hpp"
#include "backends/onednn/parameters.hpp"
#include "backends/onednn/threads.hpp"

namespace dnnsweep::onednn {

struct Argument {
  int role = 0;   // a DNNL_ARG_*
  Buffer buffer;  // null: left out
};

/// Scratch memory with a separate slice for each thread, or for each task.
struct Scratchpad {
  Buffer buffer;
  std::int64_t bytes_each = 0;

  template <class T = std::byte>
  T* of(std::int64_t slice) const {
    return buffer.slice(slice * bytes_each, bytes_each).data<T>();
  }
};

class CpuLowering final : public Lowering {
 public:
  CpuLowering(Graph graph, bool inspect, std::optional<Quantisation> quantisation = {});

  const Shape& shape(TensorId id) const { return graph()[id].shape; }
  /// The data type of the activations.
  Type type() const { return type_of(settings().precision); }
  Layout layout(TensorId id) const;
  dnnl::prop_kind forward() const;
  Parameters& parameters() { return parameters_; }
  /// The one object of this type, in which the nodes of an op keep what they share. It lives as long as the
  /// steps.
  template <class State>
  State& shared() {
    return std::any_cast<State&>(shared_.try_emplace(typeid(State), std::in_place_type<State>).first->second);
  }
  /// The checksum of the last gradient pass in training, and of the last loss pass in the other modes.
  Checksum checksum() const;

  Buffer allocate(const Layout& layout) { return program().allocate(bytes_of(layout)); }
  Buffer allocate_floats(std::int64_t count) { return program().allocate(product({count, sizeof(float)})); }
  Scratchpad allocate_scratchpad(std::int64_t bytes_each, std::int64_t slices = thread_count());

  /// Frees a node's output after the forward pass. `recompute` emits the steps that compute it again into a
  /// buffer.
  void drop(TensorId id, std::function<void(Buffer)> recompute) { dropped_[id] = std::move(recompute); }
  /// A value of the forward pass, for a backward step.
  Buffer saved(TensorId id);

  /// Plans the steps that `emit_steps` emits for this many threads, and makes them run on as many.
  void with_threads(int threads, const std::function<void()>& emit_steps);

  void emit_primitive(const dnnl::primitive_desc_base& description, const std::vector<Argument>& arguments);
  /// Returns a copy in another layout or type, made in setup if `once`.
  Buffer reordered(Buffer buffer, const Layout& from, const Layout& to, bool once = false);
  /// Emits total += term, for each of `terms` consecutive arrays.
  void emit_addition(Precision precision, std::int64_t count, Buffer total, Buffer term,
                     std::int64_t terms = 1);
  /// Emits the step that writes the largest magnitude of `size` activations, as one fp32 value.
  void emit_largest_magnitude(Buffer values, std::int64_t size, Buffer result);

  /// Emits one of our own loops, `[]<class T>(Thread)` with T the activations' type. `elements` estimates its
  /// work.
  template <class Body>
  void emit_loop(std::string kernel, std::int64_t elements, std::vector<Buffer> uses, const Body& body) {
    emit(std::move(kernel), std::move(uses), parallel(elements, vectorised(settings().precision, body)));
  }
  static std::function<void()> parallel(std::int64_t elements, Loop loop);
  static std::function<void()> parallel(Loop loop) { return parallel(INT64_MAX, std::move(loop)); }
  /// A step that sets every float of a buffer.
  static std::function<void()> filling(Buffer buffer, float value);

 private:
  using ChecksumPart = std::array<double, checksum_size>;

  Step step_of(const dnnl::primitive_desc_base& description, const std::vector<Argument>& arguments);

  Backward lower_node(const Node& node) override;
  void emit_seeding(TensorId id, Buffer buffer) override;
  void emit_sum(TensorId id, Buffer total, Buffer term) override;
  void emit_checksum(Phase phase, TensorId logits, LogitIndices indices) override;
  void emit_feed(std::span<const TensorId> tensors) override;
  void emit_largest_magnitude(TensorId id, Buffer result) override;
  void parameters_done(std::span<const TensorId> ids) override { parameters_.update(ids); }
  void backward_done() override { parameters_.finish_updates(); }

  Parameters parameters_;
  std::int64_t batches_fed_ = 0;
  std::map<std::type_index, std::any> shared_;
  std::map<TensorId, std::function<void(Buffer)>> dropped_;
  std::deque<std::vector<ChecksumPart>> checksum_parts_;  // for each loss and thread
};

/// Emits an op's forward steps; `out` is the node's output. Each op's file specialises this, and the program
/// does not link without one.
template <class Operation>
Backward lower(CpuLowering& cpu, const Operation& op, TensorId out);

}  // namespace dnnsweep::onednn
