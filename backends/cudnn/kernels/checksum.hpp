// The checksum of the logits, as partial sums in double precision that the host adds up.
#pragma once

#include "backends/cudnn/kernels/seed.hpp"
#include "models/graph/batch.hpp"
#include "models/graph/checksum.hpp"

namespace dnnsweep::cudnn {

/// Thread t takes every `threads`-th logit, and writes its own `checksum_size` sums.
struct ChecksumSums {
  static constexpr auto name = "checksum";
  Values logits;
  Index size = 0;
  StorageOrder order;
  LogitIndices indices;
  std::uint64_t seed = 0;
  double* sums = nullptr;
  Index threads = 1;

  Index count() const { return threads; }
  DNNSWEEP_DEVICE void operator()(Index t) const {
    double* own = sums + t * checksum_size;
    for (int j = 0; j < checksum_size; ++j) own[j] = 0;
    for (Index i = t; i < size; i += threads) {
      const Index index = indices(i);
      own[index % checksum_size] += checksum_sign(seed, index) * static_cast<double>(logits[order.stored(i)]);
    }
  }
};

DNNSWEEP_KERNEL(ChecksumSums);

}  // namespace dnnsweep::cudnn
