// Sums the gradients over the ranks with MPI, in buckets, before they are used for the update.
#pragma once

#include "backends/lowering/buckets.hpp"
#include "backends/onednn/optimizer.hpp"

namespace dnnsweep::onednn {

class Reductions {
 public:
  Reductions(CpuLowering& cpu, Updates& updates);

  /// Takes parameters whose gradients are final, and emits the start of their reduction if that fills a
  /// bucket.
  void add(std::span<const Weights> parameters);
  /// Emits the last bucket's start, and then for each bucket the wait and the update.
  void finish();

 private:
  struct Started {
    std::vector<Weights> parameters;
    std::vector<Buffer> messages;
  };

  void start_bucket();
  Buffer packed(std::span<Weights* const> parameters);

  CpuLowering& cpu_;
  Updates& updates_;
  Bucket<Weights> bucket_;
  std::vector<Started> started_;
};

}  // namespace dnnsweep::onednn
