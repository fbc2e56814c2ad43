// The update of the parameters: one pass over each, soon after its gradient is made and is still in cache.
#pragma once

#include <span>

#include "backends/lowering/optimizer.hpp"
#include "backends/lowering/program.hpp"

namespace dnnsweep::onednn {

class CpuLowering;

/// A parameter's arrays, which all have one layout.
struct Weights {
  Buffer master = {};
  Buffer gradient = {};
  Buffer rounded = {};  // the master in 16 bits, if a step reads that
  Buffer velocity = {};
  Buffer square = {};

  std::int64_t count() const { return master.bytes() / 4; }
};

class Updates {
 public:
  explicit Updates(CpuLowering& cpu) : cpu_(cpu) {}

  /// Emits their update. Small parameters are deferred, to share one pass with later ones.
  void add(std::span<const Weights> parameters);
  void flush();

  /// To be called before each training step.
  void begin_step();
  /// The norm of the gradients computed since the last call.
  double take_gradient_norm();

 private:
  void emit_state(Weights& weights);
  void emit_squares();
  template <Optimizer optimizer>
  void emit_update();

  CpuLowering& cpu_;
  std::vector<Weights> waiting_;
  std::int64_t waiting_count_ = 0;

  std::int64_t steps_ = 0;
  UpdateRates rates_;
  std::vector<double> squares_;  // for each thread
};

}  // namespace dnnsweep::onednn
