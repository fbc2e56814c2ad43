// The interface that a native backend implements. A worker's main() passes one to serve().
#pragma once

#include <memory>

#include "backends/worker/protocol.hpp"

namespace dnnsweep {

/// Any call may throw: a CaseError keeps its status, std::bad_alloc is `out_of_memory`, and the rest is
/// `failed`. Every call returns with the device idle.
class LoadedModel {
 public:
  virtual ~LoadedModel() = default;

  virtual Loaded summary() const = 0;
  /// For a model of several ranks, once all have loaded it: prepares the reductions, and returns the name and
  /// version of the library that does them. Loading itself never communicates.
  virtual std::string join() = 0;
  virtual void run(std::int64_t steps, Portion portion = Portion::step) = 0;
  /// A digest of the bits of all weights, in training.
  virtual std::string weights_digest() = 0;
  /// The loss of the last step. Outside training it is computed now, from that step's logits.
  virtual double loss() = 0;
  /// Runs forward and backward without an update, and returns the norm of all parameter gradients.
  virtual double gradient_norm() = 0;
  /// The checksum of the logits of the last gradient_norm() in training, and of the last loss() in the other
  /// modes.
  virtual Checksum checksum() = 0;
  /// Needs LoadOptions::inspect.
  virtual std::vector<float> read(TensorId tensor, Part part) = 0;
  virtual std::vector<KernelTime> profile(std::int64_t steps) = 0;
  /// Called just after a run that took `seconds`.
  virtual Sensors sensors(double /*seconds*/) { return {}; }
};

class Backend {
 public:
  virtual ~Backend() = default;

  /// Called once, before anything else. A missing driver or device is reported in `unavailable`, not thrown.
  /// serve() fills in the features: a native backend does not build until it handles all of them.
  virtual Description describe(const Placement& placement) = 0;
  /// The previous model is destroyed before this is called. With several ranks, the graph is this rank's
  /// share.
  virtual std::unique_ptr<LoadedModel> load(Graph graph, const LoadOptions& options) = 0;
  virtual Ceilings ceilings(Precision precision) = 0;
};

/// A rank's own placement, or else that in the first request, which is left for serve() to read. Absent if
/// the suite did not start this program.
std::optional<Placement> coming_placement();

/// Answers requests on the protocol's descriptor until it is closed. Returns the exit status.
int serve(Backend& backend);

}  // namespace dnnsweep
