// Sums the gradients over the ranks with NCCL, in buckets, on a stream beside the backward pass.
#pragma once

#include "backends/cudnn/nccl.hpp"
#include "backends/cudnn/parameters.hpp"
#include "backends/lowering/buckets.hpp"

namespace dnnsweep::cudnn {

class Reductions {
 public:
  explicit Reductions(GpuLowering& gpu);

  /// Takes parameters whose gradients are final, and emits their reduction if that fills a bucket.
  void add(std::span<const TensorId> parameters);
  /// Emits the last bucket, and the wait for all.
  void finish();

  /// Until this call the steps reduce nothing, so a rank can load and tune its model alone.
  void connect(const Nccl& nccl) { nccl_ = &nccl; }

 private:
  void start_bucket();

  GpuLowering& gpu_;
  Bucket<Buffer> bucket_;
  std::vector<Buffer> started_;
  const Nccl* nccl_ = nullptr;
};

}  // namespace dnnsweep::cudnn
