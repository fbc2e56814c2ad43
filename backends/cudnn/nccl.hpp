// NCCL. It is large and only several ranks need it, so it is loaded at run time.
#pragma once

#include <cuda_runtime_api.h>

#include <span>
#include <string>

#include "backends/lowering/program.hpp"

namespace dnnsweep::cudnn {

/// Throws `unsupported`, with the remedy, if NCCL cannot be loaded.
void require_nccl();

class Nccl {
 public:
  /// The first call makes the communicator of all ranks on their current cards, so all must make it together.
  /// It lasts until the process ends.
  static const Nccl& of_all_ranks();

  /// Such as "NCCL 2.28.3".
  std::string library() const;
  /// Enqueues the all-reduces of fp32 buffers in place, as one group, which NCCL fuses.
  void sum(std::span<const Buffer> buffers, cudaStream_t stream) const;

 private:
  Nccl();

  void* communicator_ = nullptr;
};

}  // namespace dnnsweep::cudnn
