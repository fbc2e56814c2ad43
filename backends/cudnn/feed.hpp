// Feeding on a GPU. A batch is copied from pinned memory into a staging buffer, and from there into the
// tensors, in their own layout and type. That frees the staging buffer, so the next batch can be copied into
// it beside the rest of the step.
#pragma once

#include "backends/cudnn/device.hpp"
#include "backends/lowering/program.hpp"

namespace dnnsweep::cudnn {

class GpuLowering;

class Feeder {
 public:
  explicit Feeder(GpuLowering& gpu) : gpu_(gpu) {}

  void emit(std::span<const TensorId> tensors);
  /// Emits the last step, which waits for an overlapped copy.
  void finish();

  /// How many forms the step has: one for each of the host's batches, as a CUDA graph holds their addresses.
  int step_forms() const;
  /// Selects the batch that the steps compute when they next run or are captured.
  void select(int batch) { batch_ = batch; }

 private:
  void copy(int batch) const;

  GpuLowering& gpu_;
  Owned<void*> pinned_;
  Buffer staging_;
  int batch_ = 0;
};

}  // namespace dnnsweep::cudnn
