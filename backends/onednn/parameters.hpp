// Where the parameters and their gradients live, and in which layouts.
#pragma once

#include <map>

#include "backends/lowering/program.hpp"
#include "backends/onednn/optimizer.hpp"
#include "backends/onednn/primitive.hpp"
#include "backends/onednn/reductions.hpp"

namespace dnnsweep::onednn {

/// A parameter's logical and stored layouts.
struct ParameterLayout {
  Layout logical;            // the graph's order of elements, in the axes that the op's primitive has
  Layout master;             // in training, of the fp32 weights, their gradient and the optimizer's state
  std::int64_t swapped = 0;  // the first two ranges of this many elements are swapped
};

/// Training has one master copy of each parameter, which a step reorders where a primitive wants another
/// layout. Otherwise there is no master: each layout that is asked for is packed once, in setup.
class Parameters {
 public:
  explicit Parameters(CpuLowering& cpu) : cpu_(cpu), optimizer_(cpu), reductions_(cpu, optimizer_) {}

  /// The first op to use a parameter chooses its layout; this returns the one chosen. A parameter that is
  /// never declared is row-major.
  const ParameterLayout& declare(TensorId id, const ParameterLayout& parameter_layout);
  /// The values in `layout`, for a step that is about to be emitted.
  Buffer as(TensorId id, const Layout& layout);
  Buffer in_fp32(TensorId id) { return as(id, entry(id).parameter_layout.logical); }
  /// Outside training, the copy in `layout`. When it is first asked for, `make` emits the setup that fills
  /// it.
  Buffer packed_once(TensorId id, const Layout& layout, const std::function<Buffer()>& make);
  /// A buffer that setup fills with the values of any seeded tensor.
  Buffer seeded(TensorId id, const Layout& layout);

  /// Takes ownership of a term of the gradient.
  void add_gradient(TensorId id, Buffer term, const Layout& layout);
  void add_gradient(TensorId id, Buffer term) { add_gradient(id, term, entry(id).parameter_layout.master); }
  /// The sum of the terms so far, in the master's layout; or null.
  Buffer partial_gradient(TensorId id) { return entry(id).weights.gradient; }

  /// Emits the update of parameters whose gradients are complete, or with several ranks their reduction.
  void update(std::span<const TensorId> ids);
  void finish_updates();
  Updates& optimizer() { return optimizer_; }

  std::vector<float> read(TensorId id, Part part) const;
  std::string digest() const;

 private:
  struct Entry {
    ParameterLayout parameter_layout;
    Weights weights = {};
    std::vector<std::pair<Layout, Buffer>> packed = {};
  };
  Entry& entry(TensorId id);

  CpuLowering& cpu_;
  std::map<TensorId, Entry> entries_;
  Updates optimizer_;
  Reductions reductions_;
};

/// Copies a buffer out to the host.
std::vector<float> read_as(Buffer buffer, const Layout& stored, const Layout& logical);

}  // namespace dnnsweep::onednn
