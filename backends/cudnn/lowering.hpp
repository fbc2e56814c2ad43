// Turns a graph into steps on a GPU. Images and filters have their channels last; all else is row-major.
#pragma once

#include <any>
#include <set>
#include <typeindex>

#include "backends/cudnn/feed.hpp"
#include "backends/cudnn/kernels/seed.hpp"
#include "backends/cudnn/parameters.hpp"
#include "backends/cudnn/precision.hpp"
#include "backends/cudnn/reductions.hpp"
#include "backends/cudnn/tuner.hpp"
#include "backends/cudnn/variants.hpp"
#include "backends/lowering/lowering.hpp"

namespace dnnsweep::cudnn {

StorageOrder storage_order(const Tensor& tensor);

/// A kernel's Table, and the buffers that its entries point to.
template <class Entry>
struct PlannedTable {
  Buffer entries;
  std::vector<Buffer> targets;
};

struct LoweringOptions {
  std::shared_ptr<Tuner> tuner;
  std::optional<Variants> variants = {};  // absent if the ops are to decide
  bool inspect = false;
  std::optional<Quantisation> quantisation = {};
};

class GpuLowering : public Lowering {
 public:
  GpuLowering(Device& device, Graph graph, LoweringOptions options);

  Device& device() const { return device_; }
  /// The type of activations, their gradients, and the weights that matmuls read.
  Type type() const { return type_; }
  /// The type of quantised operands, in int8 and fp8.
  Type eight_bit_type() const { return eight_bit_type_of(options_.quantisation->precision); }
  Arithmetic arithmetic() const { return arithmetic_of(settings().precision); }
  Parameters& parameters() { return parameters_; }
  Feeder& feeder() { return feeder_; }
  Reductions& reductions() { return reductions_; }
  Tuner& tuner() const { return *options_.tuner; }
  /// After a gradient pass, fp32 values that add up to the squared norm.
  Buffer squared_gradients() const { return squared_gradients_; }
  /// The checksum of the last gradient pass in training, and of the last loss pass in the other modes.
  Checksum checksum() const;

  /// Tells the user of a fallback, once.
  void note(std::string text) { notes_.insert(std::move(text)); }
  const std::set<std::string>& notes() const { return notes_; }

  /// Whether the user asked for this variant, or else whether it is `advised`.
  bool uses(Variant variant, const std::function<bool()>& advised) const {
    return options_.variants ? options_.variants->contains(variant) : advised();
  }
  /// Calls `emit_steps`, and adds the variant's name to those of the kernels that it emits.
  void emit_as(std::optional<Variant> variant, const std::function<void()>& emit_steps);
  /// Emits work that the backward pass does not need, on a side stream if that suits the node's size.
  void emit_aside(const std::function<void()>& emit_steps);

  /// A tensor as it is stored: an image has a row for each pixel, and rows include their padding.
  Grid grid(TensorId id) const;
  /// Null for an operand that is absent.
  Buffer operand(std::optional<TensorId> id) { return id ? value(*id) : Buffer(); }
  Array allocate(Index size, Type type) {
    return {program().allocate(product({size, bytes_of(type)})), type};
  }
  /// Never empty, as libraries refuse a null workspace.
  Buffer allocate_workspace(Index bytes) { return program().allocate(std::max<Index>(bytes, 1)); }
  /// Calls `write` to emit a term of an activation's gradient. It accumulates into an earlier term, if there
  /// is one.
  void accumulate_gradient(TensorId id, const std::function<void(Destination)>& write);

  /// What the ops of one kind keep between nodes. There is one value of each type, which starts empty.
  template <class State>
  State& shared() {
    std::any& state = shared_[typeid(State)];
    return state.has_value() ? std::any_cast<State&>(state) : state.emplace<State>();
  }

  /// Emits one of our kernels, given its fields in order. A Buffer is converted to a pointer, to Floats, or
  /// to Values of the case's type. So a step cannot touch memory that it does not declare.
  template <class Kernel>
  void launch(const auto&... fields) {
    emit(Kernel::name, uses_of(fields...), starter<Kernel>(fields...));
  }
  template <class Kernel>
  void launch_in(Phase phase, const auto&... fields) {
    emit_in(phase, Kernel::name, uses_of(fields...), starter<Kernel>(fields...));
  }
  template <class Kernel>
  void launch_shared(Phase phase, Direction direction, const auto&... fields) {
    emit_shared(phase, direction, Kernel::name, uses_of(fields...), starter<Kernel>(fields...));
  }
  template <class Kernel>
  void launch_reorder(Index bytes, const auto&... fields) {
    emit_reorder(Kernel::name, bytes, uses_of(fields...), starter<Kernel>(fields...));
  }

  /// Emits a library call, with a workspace that lives for that step alone.
  void emit_plan(const Plan& plan, std::vector<Buffer> operands);
  void emit_zeroing(Phase phase, Buffer buffer);
  /// Emits the setup step that fills `run` with a tensor's stored elements from `begin` on. Of every
  /// `pitch` elements, it writes the first `columns`.
  void emit_seeded(TensorId id, Index begin, Array run, Index columns = 1, Index pitch = 1);

  /// A buffer that is filled with the vector that `make` returns. `make` runs in setup, when buffers have
  /// their addresses, and may download `source`.
  template <class T>
  Buffer upload(Index count, std::function<std::vector<T>()> make, Buffer source = {}) {
    const Buffer buffer = program().allocate(count * sizeof(T));
    emit_in(Phase::setup, "upload", {buffer, source}, [this, buffer, make = std::move(make)] {
      const std::vector<T> values = make();  // CUDA has read pageable memory when the call returns
      check(cudaMemcpyAsync(buffer.data(), static_cast<const void*>(values.data()), buffer.bytes(),
                            cudaMemcpyHostToDevice, device_.stream));
    });
    return buffer;
  }
  template <class T = float>
  Buffer upload(const std::vector<T>& values) {
    return upload<T>(std::ssize(values), [values] { return values; });
  }

 private:
  void pad_recurrent_stacks();
  bool suits_side_streams(const Node& node) const;
  Backward lower_node(const Node& node) override;
  void emit_seeding(TensorId id, Buffer buffer) override;
  void emit_sum(TensorId id, Buffer total, Buffer term) override;
  void emit_checksum(Phase phase, TensorId logits, LogitIndices indices) override;
  void emit_feed(std::span<const TensorId> tensors) override { feeder_.emit(tensors); }
  void emit_largest_magnitude(TensorId id, Buffer result) override;
  void parameters_done(std::span<const TensorId> ids) override;
  void backward_done() override;

  struct Address {
    Values values;

    operator Values() const { return values; }
    operator Floats() const { return {static_cast<float*>(values.data)}; }
    template <class T>
    operator T*() const {
      return static_cast<T*>(values.data);
    }
  };
  auto resolved(const auto& field) const { return field; }
  Address resolved(const Buffer& buffer) const { return {{buffer.data(), type_}}; }
  Values resolved(const Array& array) const { return array.values(); }
  template <class Entry>
  Table<Entry> resolved(const PlannedTable<Entry>& table) const {
    return {table.entries.template data<Entry>(), static_cast<int>(table.entries.bytes() / sizeof(Entry))};
  }

  template <class Kernel>
  Task starter(const auto&... fields) const {
    return [=, this] { device_.start(Kernel{resolved(fields)...}); };
  }

  static std::vector<Buffer> uses_of(const auto&... fields) {
    std::vector<Buffer> uses;
    const auto add = [&]<class Field>(const Field& field) {
      if constexpr (std::is_same_v<Field, Buffer>) {
        uses.push_back(field);
      } else if constexpr (std::is_same_v<Field, Array>) {
        uses.push_back(field.buffer);
      } else if constexpr (requires { field.targets; }) {
        uses.push_back(field.entries);
        uses.insert(uses.end(), field.targets.begin(), field.targets.end());
      }
    };
    (add(fields), ...);
    return uses;
  }

  Device& device_;
  Type type_;
  LoweringOptions options_;
  std::map<TensorId, Index> padded_columns_;
  const Node* backward_node_ = nullptr;  // whose backward steps were emitted last, if it uses side streams
  Parameters parameters_{*this};
  Feeder feeder_{*this};
  Reductions reductions_{*this};
  std::map<std::type_index, std::any> shared_;
  Buffer squared_gradients_;
  std::vector<Buffer> checksum_parts_;  // of doubles, one for each loss
  std::set<std::string> notes_;
};

/// Emits an op's forward steps, and returns what emits its backward ones. Each op's file specialises this,
/// and the program does not link without one.
template <class Operation>
Backward lower(GpuLowering& gpu, const Operation& op, TensorId output);

/// Emits the update of one block, whose gradient is final, as part of the node's job.
void emit_early_update(GpuLowering& gpu, Block& block);
/// Emits the update of the other blocks, and the probe of the gradients' norm. Returns the buffer that the
/// probe fills.
Buffer lower_optimizer(GpuLowering& gpu);

}  // namespace dnnsweep::cudnn
